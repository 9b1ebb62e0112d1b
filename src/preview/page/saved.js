// The offer to restore the params that were set when this script was last previewed.
import { byId, make } from "./dom.js";
import { change, on } from "./link.js";

/**
 * @typedef {object} Setting
 * @property {string} name
 * @property {string} text As `--set` takes it.
 * @property {string | null} value What the param would become, if the setting fits it.
 * @property {string | null} refusal Why it does not fit.
 */

/** The address has the run's token, so an answer outlives a refresh of the page, but not the run. */
const ANSWERED = `answered ${location.pathname}`;

/** @type {Setting[]} */
let settings = [];
/** @type {Map<string, string>} Each param's present value. */
let values = new Map();
/** @type {Set<string>} The settings that have been restored, dismissed or found in use. */
const answered = new Set(JSON.parse(sessionStorage.getItem(ANSWERED) ?? "[]"));

/** One that does not fit stays on offer, since restoring the others may make the script declare it. */
function onOffer() {
  return settings.filter(({ name }) => !answered.has(name));
}

function refresh() {
  // A setting that is in use already must not come on offer later, when the user moves away from it.
  for (const { name, value } of settings) if (values.get(name) === value) answered.add(name);
  const offer = onOffer();
  byId("saved").hidden = offer.length === 0;
  byId("restore").hidden = offer.every(({ refusal }) => refusal !== null);
  byId("offer").replaceChildren(
    ...offer.map(({ name, text, refusal }) =>
      refusal === null
        ? make("div", {}, `${name} = ${text}`)
        : make("div", { className: "refusal" }, `Skipped ${name} = ${text}: ${refusal}`),
    ),
  );
}

/** @param {Setting[]} done */
function withdraw(done) {
  for (const { name } of done) answered.add(name);
  sessionStorage.setItem(ANSWERED, JSON.stringify([...answered]));
  refresh();
}

byId("restore").onclick = () => {
  const fitting = onOffer().filter(({ refusal }) => refusal === null);
  change({ do: "restore", params: Object.fromEntries(fitting.map(({ name, text }) => [name, text])) });
  withdraw(fitting);
};
byId("dismiss").onclick = () => withdraw(settings);

on("saved", (/** @type {Setting[]} */ now) => {
  settings = now;
  refresh();
});
on("params", (/** @type {{name: string, value: string}[]} */ params) => {
  values = new Map(params.map(({ name, value }) => [name, value]));
  refresh();
});
