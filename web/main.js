// The frame around the pages: the theme, the links, and which page shows.

const root = document.documentElement;

function setTheme(dark) {
  root.dataset.theme = dark ? "dark" : "light";
}

// The style shows the label of the other theme.
function themeButton() {
  return set(h("button", h("span.to-dark", "Dark"), h("span.to-light", "Light"), h("span.optional", " theme")),
    { id: "theme", type: "button", onclick: () => setTheme(root.dataset.theme !== "dark") });
}

function pagesOf({ documents, gates, reports, machines }) {
  const stored = [documents].flat();
  assignLooks(stored);
  const reportPages = stored.filter(item => item.results).map((report, i) => reportPage(report, reports[i]));
  const pages = [
    ...stored.filter(item => item.comparisons).map((comparison, i) => comparisonPage(comparison, gates[i])),
    ...stored.filter(item => item.series).map(historyPage),
    ...(machines ? [machinesPage(machines, reportPages)] : []), ...reportPages,
  ];
  for (const namesakes of groupBy(pages, page => page.name).filter(group => group.length > 1)) {
    namesakes.forEach((page, i) => Object.assign(page, { name: `${page.name} (${i + 1})` }));
  }
  return pages;
}

function pageLinks(pages, current) {
  const links = pages.map((page, i) => set(h("a", page.name, page.outcome?.tone === "bad" && [" ", badge("bad", "!")]),
    { href: `#${i + 1}`, "aria-current": page === current && "page" }));
  return pages.length > 1 && set(h("nav.pages", links), { "aria-label": "Pages" });
}

// Addresses are #PAGE or #PAGE-SECTION, with pages counted from 1.
function drawPage(pages, number) {
  const page = pages[number - 1];
  const main = h("main", pageLinks(pages, page), page.draw());
  const links = [...main.querySelectorAll("section")].map(part => {
    const title = part.firstChild.textContent;
    part.id = `${number}-${title.toLowerCase().replace(" ", "-")}`;
    return set(h("a", title), { href: `#${part.id}` });
  });
  document.title = printable(`${page.title} · kbench`);
  hideTip();
  fill(document.getElementById("page"),
    h("div.top", h("span.brand", "kbench"), set(h("nav", links), { "aria-label": "Sections" }), themeButton()), main);
}

function startUp() {
  const pages = pagesOf(JSON.parse(document.getElementById("data").textContent));
  document.body.append(set(h("div"), { id: "page" }), set(h("div"), { id: "tip", role: "status", hidden: "hidden" }));
  let shown = 0;
  const follow = () => {
    const asked = parseInt(location.hash.slice(1), 10);
    const number = pages[asked - 1] ? asked : 1;
    if (number !== shown) {
      drawPage(pages, number);
      if (shown) {
        document.querySelector("[aria-current]").focus();
      }
      shown = number;
      document.getElementById(location.hash.slice(1))?.scrollIntoView();
    }
  };
  addEventListener("hashchange", follow);
  follow();
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
setTheme(systemIsDark.matches);
systemIsDark.addEventListener("change", () => setTheme(systemIsDark.matches));

for (const name of ["beforeprint", "afterprint"]) {
  const tell = list => list.dispatchEvent(new Event(name));
  addEventListener(name, () => document.querySelectorAll(".paged").forEach(tell));
}

// The theme also hides the plain text, which comes back if the script fails.
addEventListener("error", () => root.removeAttribute("data-theme"));
addEventListener("DOMContentLoaded", startUp);
