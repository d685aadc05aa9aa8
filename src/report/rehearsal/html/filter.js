const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const words = (text) => text.toLowerCase().split(" ").filter((word) => word !== "");

const workloads = all("[data-outcome]").map((element) => ({
  element,
  outcome: element.dataset.outcome,
  name: element.dataset.name.toLowerCase(),
  nodes: words(element.dataset.nodes),
  steps: words(element.dataset.steps),
}));
const stairs = all(".drains b").map((element) => ({ element, nodes: words(element.dataset.nodes) }));
const nodesByStep = all("#steps span").map((element) => words(element.textContent));
const nodeNames = new Set([...nodesByStep.flat(), ...workloads.flatMap(({ nodes }) => nodes)]);
const groups = all("figure, details, section").filter((group) => group.querySelector("[data-outcome]"));

function filter(form) {
  const wanted = form.querySelector("[type=search]").value.trim().toLowerCase();
  const unticked = all("[type=checkbox]:not(:checked)", form).map((box) => box.value);
  const isFiltering = wanted !== "" || unticked.length > 0;
  // The whole name node-1 does not also mean node-10.
  const isWantedNode = nodeNames.has(wanted) ? (node) => node === wanted : (node) => node.includes(wanted);
  const isWantedStep = nodesByStep.map((nodes) => nodes.some(isWantedNode));

  let count = 0;
  for (const { element, outcome, name, nodes, steps } of workloads) {
    const isFound = name.includes(wanted) || nodes.some(isWantedNode) || steps.some((step) => isWantedStep[step]);
    element.hidden = !isFound || unticked.includes(outcome);
    count += !element.hidden && element.matches("article");
  }
  for (const { element, nodes } of stairs) {
    element.classList.toggle("found", wanted !== "" && nodes.some(isWantedNode));
  }
  for (const group of groups) {
    group.hidden = !group.querySelector("[data-outcome]:not([hidden])");
    if (group.matches("details")) group.open = isFiltering;
  }
  document.body.classList.toggle("filtering", isFiltering);
  const result = ["No workload on this page matches.", "1 workload matches."][count] ?? `${count} workloads match.`;
  form.querySelector("output").value = isFiltering ? result : "";
}

// A page on which nothing is hit has no form.
for (const form of all("#filter")) {
  form.hidden = false;
  form.addEventListener("input", () => filter(form));
  form.addEventListener("submit", (event) => event.preventDefault());
}
