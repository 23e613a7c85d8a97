// The page is complete without this. It adds the choice of a cluster, and folds long tables away.
"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const chooser = document.getElementById("chooser");
let chosen = "";

function choose(cluster) {
  chosen = cluster === chosen ? "" : cluster;
  document.body.dataset.chosen = chosen;
  chooser.querySelector("p").textContent = "";
  for (const mark of all("[data-cluster]")) {
    mark.classList.toggle("chosen", mark.dataset.cluster === chosen);
    mark.classList.toggle("dimmed", chosen !== "" && mark.dataset.cluster !== chosen);
  }
  for (const button of all("#chooser [aria-pressed]")) {
    button.setAttribute("aria-pressed", button.value === chosen);
    if (button.value !== chosen) continue;
    chooser.querySelector("p").textContent = button.title;
    document.body.style.setProperty("--chosen", button.style.getPropertyValue("--colour"));
  }
  chooser.querySelector("[value='']").hidden = chosen === "";
  for (const fold of all("[data-anchor]")) {
    fold.open = chosen ? fold.dataset.anchor === chosen : !("folded" in fold.dataset);
  }
}

if (chooser) {
  chooser.hidden = false;
  addEventListener("click", ({ target }) => {
    const button = target.closest("#chooser button");
    const mark = target.closest("svg [data-cluster], .badge");
    if (button) choose(button.value);
    else if (mark && !mark.closest("summary") && mark.dataset.cluster !== "0") {
      choose(mark.dataset.cluster ?? mark.textContent);
    }
  });
  addEventListener("keydown", ({ key }) => key === "Escape" && choose(""));
}

let folded = all("[data-folded]");
const setOpen = (open) => folded.forEach((fold) => (fold.open = open));
setOpen(false);
addEventListener("beforeprint", () => {
  folded = all("details:not([open])");
  setOpen(true);
});
addEventListener("afterprint", () => setOpen(false));
