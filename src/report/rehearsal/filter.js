const form = document.getElementById("filter");
const search = form.querySelector("input[type=search]");
const steps = [...document.querySelectorAll(".head b")];
const workloads = [...document.querySelectorAll("[data-outcome]")];

function filter() {
  const wanted = search.value.trim().toLowerCase();
  const outcomes = [...form.querySelectorAll(":checked")].map((box) => box.value);
  const isFound = steps.map((step) => wanted !== "" && step.dataset.nodes.toLowerCase().includes(wanted));
  steps.forEach((step, index) => step.classList.toggle("found", isFound[index]));
  for (const workload of workloads) {
    const { outcome, name, steps: touchedIn } = workload.dataset;
    const matches = name.toLowerCase().includes(wanted) || touchedIn.split(" ").some((step) => isFound[step]);
    workload.hidden = !(matches && outcomes.includes(outcome));
  }
  document.getElementById("nothing").hidden = workloads.some((workload) => !workload.hidden);
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
