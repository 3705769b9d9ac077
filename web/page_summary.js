// What each ISA buys, as src/analysis/summary.h works it out.

const gainTone = gain => ({ loss: "warn", gain: "strong" }[gain.standing] ?? "faint");
const showSpeed = ({ speed, unit }) => (isNumber(speed) ? `${showNumber(speed)} ${unit}` : "");

function gainLabel(gain) {
  if (gain.trouble) {
    return badge("bad", gain.trouble === "FAIL" ? "failed" : gain.trouble);
  }
  const text = gain.standing === "tie" ? "tie" : showGain(gain.ratio) + (gain.standing === "unsure" ? "?" : "");
  return h(`span.${gainTone(gain)}`, text);
}

// A bar for each workload: its gain over the fastest of the ISAs that this one builds on.
function gainsCard(isa, { rows, sentences }) {
  const gains = rows.flatMap(row => row.steps.filter(step => step.isa === isa && step.net).map(({ net }) => [row, net]));
  const top = 1.05 * Math.max(largest(gains.map(([, gain]) => gain.ratio)), 1.5);
  const lines = gains.map(([row, gain]) => {
    const track = bar(lookOf(isa), { ...gain, value: gain.ratio }, top);
    track.append(place(h("span.parity"), { left: 1 / top }));
    return h("div.row", set(h("span.label", row.name), { title: row.name }), track,
      h("span.number", gainLabel(gain), h("span.small", ` ${gain.standing === "tie" ? "with" : "over"} ${gain.over}`)));
  });
  const told = sentences.find(item => item.isa === isa);
  return told && h("article.card",
    h("header", h("h3", h("span.name", variantLabel(isa))), h("p", told.text.slice(`${isa}: `.length))),
    h("div.bars", lines));
}

function answerRow(row, peers) {
  const steps = row.steps.filter(step => step.on_ladder).map(step => h("span", step.isa, " ", gainLabel(step)));
  const figures = row.peers.map(peer => h("span", peer.variant, " ",
    peer.standing || peer.trouble ? gainLabel(peer) : showSpeed(peer), peer.remark && [" ", badge("warn", peer.remark)]));
  return h("tr", set(h("th", h("span.name", row.title), row.cases > 1 && h("div.small", counted(row.cases, "case"))),
    { scope: "row" }), h("td", row.best ? variantLabel(row.best) : "–"), h("td.number", showSpeed(row)),
  h("td.number", showShare(row.of_limit)), h("td.wide", steps.length > 0 && h("div.steps", steps)),
  peers && h("td.wide", figures.length > 0 && h("div.steps", figures)));
}

function answerTable({ rows }) {
  const peers = rows.some(row => row.peers.length > 0);
  const headings = [["Workload", ""], ["Best ISA", ""], ["Speed", "number"], ["Of limit", "number"],
    ["Gain of each step up", "wide"], ...(peers ? [["Others, over the best ISA", "wide"]] : [])];
  const band = title => h("tr.band", set(h("th", title), { colspan: headings.length, scope: "rowgroup" }));
  return h("div.scroller", h("table.answer",
    h("thead", h("tr", headings.map(([title, kind]) => set(h(`th.${kind}`, title), { scope: "col" })))),
    groupBy(rows, row => row.section)
      .map(group => h("tbody", band(group[0].section), group.map(row => answerRow(row, peers))))));
}

function summarySection(summary) {
  const cards = [...summary.isas].reverse().map(isa => gainsCard(isa, summary)).filter(isPresent);
  const describeLoss = loss => [variantLabel(loss.variant), ` takes ${showTimes(loss.ratio)} as long as `,
    variantLabel(loss.beaten_by), " on ", caseTitle(loss.workload, loss.case)];
  return section("Summary",
    cards.length > 0 && "What each ISA gains over the fastest of those that it builds on. The dashed line is no gain.",
    cards.length > 0 && h("div.cards.gains", cards),
    summary.sentences.filter(item => !item.isa).map(item => h("p", item.text)),
    answerTable(summary),
    Object.entries(summary.devices).map(([variant, device]) => h("p.aside", `${variant} runs on ${device}.`)),
    subsection("Where a wider ISA loses", pagedList(summary.losses, 5, describeLoss)));
}
