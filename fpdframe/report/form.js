"use strict";
// Reads the strategy's own file, as the manual's page on stored formats describes it.
const strategy = JSON.parse(document.getElementById("strategy").textContent);
const form = document.getElementById("readings");

const fields = strategy.inputs.map((input) => {
  const field = document.createElement(input.edges ? "input" : "select");
  if (input.edges) {
    Object.assign(field, { type: "number", step: "any", value: input.lag_of ? "0" : "" });
    field.placeholder = input.range ? input.range.map(brief).join(" to ") : "";
  } else {
    for (const code of input.order) field.add(new Option(input.labels[code], code));
  }
  return input.ending ? field : shown(input.name, field);
});

const memory = document.createElement("select");
strategy.memory?.labels.forEach((label, value) => memory.add(new Option(label, value)));
if (strategy.memory) shown(strategy.memory.name, memory);

const step = Object.assign(document.createElement("input"), { type: "number", min: 1, value: 1 });
if (strategy.rules.length > 1) shown("step", step);

function shown(name, field) {
  const label = document.createElement("label");
  label.append(name, field);
  form.insertBefore(label, form.querySelector("output"));
  return field;
}

function brief(number) {
  return Number(number.toPrecision(6));
}

function cell(input, value, notes) {
  if (!input.edges) return value;
  const clipped = ([low, high] = [-Infinity, Infinity]) => Math.min(Math.max(value, low), high);
  const nearest = clipped(input.clip ?? input.range);
  if (clipped(input.range) !== value) {
    const instead = nearest === value ? "" : `, so the advice is for ${brief(nearest)}`;
    notes.push(`${input.name} is outside the logged range${instead}`);
  }
  return input.edges.filter((edge) => edge <= nearest).length;
}

function advise() {
  if (fields.some((field) => field.value === "")) return ["", ["Type every reading"]];
  const far = strategy.inputs.find(({ plausible }, place) => {
    const value = Number(fields[place].value);
    return plausible && (value < plausible[0] || value > plausible[1]);
  });
  if (far) return ["", [`${far.name} is far outside the logged range, so there is no advice`]];
  const notes = [];
  const codes = strategy.inputs.map((input, place) => cell(input, Number(fields[place].value), notes));
  const state = strategy.states
    ? strategy.states.findIndex((row) => row.every((code, place) => code === codes[place]))
    : codes.reduce((sum, code, place) => sum * strategy.inputs[place].labels.length + code, 0);
  if (strategy.final.includes(state)) return ["", ["This ends the episode"]];
  if (state < 0 || strategy.evidence?.[state].every((seen) => seen === 0)) {
    return ["", ["There is no data here, so there is no advice"]];
  }
  const rules = strategy.rules[Math.min(Math.max(Math.round(step.value), 1), strategy.rules.length) - 1];
  const rule = rules[(Number(memory.value) * rules.length) / (strategy.memory?.labels.length ?? 1) + state];
  const ranked = [...rule.keys()].sort((first, second) => rule[second] - rule[first]);
  if (strategy.evidence?.[state][ranked[0]] < strategy.few) notes.push("little data");
  const chosen = ranked.filter((action, rank) => rank === 0 || rule[action] >= 0.05);
  const times = (action) => (rule[action] < 0.995 ? `, ${Math.round(100 * rule[action])} times in 100` : "");
  return [chosen.map((action) => strategy.outputs[action] + times(action)).join("; "), notes];
}

function show() {
  const [advice, notes] = advise();
  document.getElementById("advice").textContent = advice;
  document.getElementById("remark").textContent = notes.join("; ");
}

form.addEventListener("input", show);
form.addEventListener("submit", (event) => event.preventDefault());
document.getElementById("try").hidden = false;
show();
