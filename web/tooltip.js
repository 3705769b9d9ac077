// One tooltip, for the pointer and the keyboard alike.

function showTip(anchor, content) {
  const tip = fill(document.getElementById("tip"), content);
  const margin = 8;
  const target = anchor.getBoundingClientRect();
  tip.hidden = false;
  const left = Math.min(target.left, document.documentElement.clientWidth - tip.offsetWidth - margin);
  const fitsBelow = target.bottom + tip.offsetHeight + 2 * margin < innerHeight;
  const top = fitsBelow ? target.bottom + margin : target.top - tip.offsetHeight - margin;
  tip.style.left = `${scrollX + Math.max(left, margin)}px`;
  tip.style.top = `${scrollY + top}px`;
}

function hideTip() {
  document.getElementById("tip").hidden = true;
}

// Makes a chart one stop for Tab, within which the arrow keys step through `count` things.
// `visit(index)` shows one of them, and `indexAt(event)` finds the one under the pointer, or -1.
function explorable(chart, label, count, visit, indexAt) {
  const steps = new Map([["ArrowRight", 1], ["ArrowDown", 1], ["ArrowLeft", -1], ["ArrowUp", -1]]);
  let current = 0;
  const leave = () => {
    chart.classList.remove("explored");
    hideTip();
  };
  const go = index => {
    if (index < 0) {
      leave();
    } else {
      current = index;
      chart.classList.add("explored");
      visit(index);
    }
  };
  return set(chart, {
    tabindex: 0,
    role: "group",
    "aria-label": `${label}. Arrow keys step through the values.`,
    onpointermove: event => go(indexAt(event)),
    onpointerdown: event => go(indexAt(event)),
    onpointerleave: event => event.pointerType === "mouse" && leave(),
    onfocus: () => chart.matches(":focus-visible") && go(current),
    onblur: leave,
    onkeydown: event => {
      if (steps.has(event.key)) {
        event.preventDefault();
        go((current + steps.get(event.key) + count) % count);
      } else if (event.key === "Escape") {
        leave();
      }
    },
  });
}
