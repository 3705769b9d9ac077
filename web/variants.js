// Each variant's colour and shape, the same on every page of the file.

// As many as colours.css has. They share no factor, so 45 variants get a pair each.
const hueCount = 9;
const shapeCount = 5;
const variantLooks = new Map();

// An ISA's place in the machine's list gives it the same colour in all of that machine's reports. Other variants
// take what is left, the charted ones first. The plain C one is grey.
function assignLooks(documents) {
  const entries = documents.flatMap(stored => stored.results ?? stored.comparisons);
  const names = new Set([...entries.filter(isTimed), ...entries].map(entry => entry.variant));
  names.delete("scalar");
  const isas = asList((documents[0]?.machine ?? documents[0]?.new?.machine)?.isas).slice(1);
  const others = [...names].filter(name => !isas.includes(name));
  const order = [...isas.map(isa => (names.has(isa) ? isa : others.shift())), ...others];
  order.forEach((name, i) => variantLooks.set(name, `hue-${i % hueCount}.shape-${(i + 1) % shapeCount}`));
}

// Classes, for `h`.
const lookOf = variant => variantLooks.get(variant) ?? "hue-grey.shape-0";
const variantLabel = variant => h("span.variant", h(`span.marker.${lookOf(variant)}`), variant);
const legend = results => h("div.legend", distinct(results.map(result => result.variant)).map(variantLabel));
