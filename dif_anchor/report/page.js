// The page is complete without this. It adds the choice of a cluster or group, and folds long tables away.
"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const chooser = document.getElementById("chooser");
const menus = all("#chooser select");
const WANTED = "details:is(.chosen, :has(details.chosen))";
// A choice closes only the folds that it opened itself, and that the reader has not touched since.
const openedByChoice = new Set();

function highlight() {
  const active = menus.filter((menu) => menu.value);
  for (const element of all("[data-cluster], [data-group]")) {
    const matches = active
      .filter((menu) => menu.name in element.dataset)
      .map((menu) => element.dataset[menu.name].split(" ").includes(menu.value));
    element.classList.toggle("chosen", matches.length > 0 && matches.every(Boolean));
    element.classList.toggle("dimmed", matches.includes(false));
  }
  const options = active.map((menu) => menu.selectedOptions[0].dataset);
  const status = chooser.querySelector("p");
  const lines = options.map((option) => option.line);
  status.textContent = (lines.length && status.dataset.caution ? [status.dataset.caution, ...lines] : lines).join("\n");
  document.body.style.setProperty("--chosen", options.at(-1)?.colour ?? "#d55e00");
  followWithFolds();
  placeCurves(menus.find((menu) => menu.name === "cluster")?.value ?? "");
  for (const list of all(".opening .strips")) {
    const row = list.querySelector(".strip.chosen");
    if (row) list.scrollTop = row.offsetTop - list.offsetTop - list.clientHeight / 2;
  }
}

function followWithFolds() {
  for (const fold of openedByChoice) {
    if (fold.matches(WANTED)) continue;
    fold.open = false;
    openedByChoice.delete(fold);
  }
  for (const fold of all(`${WANTED}:not([open])`)) {
    fold.open = true;
    openedByChoice.add(fold);
  }
}

function placeCurves(cluster) {
  for (const plots of all("[data-placings]")) {
    const { name, style } = JSON.parse(plots.dataset.placings)[cluster];
    plots.style.cssText = style;
    plots.parentElement.querySelector("[data-anchor-name]").textContent = name;
  }
}

function clear() {
  for (const menu of menus) menu.value = "";
  highlight();
}

function chooseByClick(target) {
  const summary = target.closest("summary");
  if (summary) return openedByChoice.delete(summary.parentElement);
  const mark = target.closest("figure :is([data-cluster], [data-group]), .badge");
  if (!mark) return;
  const values = mark.matches(".badge") ? { cluster: mark.textContent } : mark.dataset;
  for (const menu of menus) {
    const value = values[menu.name];
    if (all("option", menu).some((option) => option.value === value)) menu.value = menu.value === value ? "" : value;
  }
  highlight();
}

if (chooser) {
  chooser.hidden = false;
  new ResizeObserver(() => document.body.style.setProperty("--bar", `${chooser.offsetHeight}px`)).observe(chooser);
  chooser.addEventListener("change", highlight);
  chooser.querySelector("button").addEventListener("click", clear);
  addEventListener("click", ({ target }) => chooseByClick(target));
  addEventListener("keydown", ({ key }) => key === "Escape" && clear());
}

let folded = all("[data-folded]");
const setOpen = (open) => folded.forEach((fold) => (fold.open = open));
setOpen(false);
addEventListener("beforeprint", () => {
  folded = all("details:not([open])");
  setOpen(true);
});
addEventListener("afterprint", () => setOpen(false));
