// The socket to clhost: news by topic and ordered outputs come down it, and requests go up.
import { readSheet } from "./mesh.js";

const RETRY_MS = 2000;
/** A change that alters nothing, such as the same refused value again, brings no news. This long counts as its answer. */
const SILENCE_MS = 1500;

/** @type {Map<string, ((item: any) => void)[]>} */
const listeners = new Map();
/** @type {WebSocket | undefined} */
let socket;
/** Settles when the last change of a param has been answered. */
let answer = Promise.resolve();
/** @type {(() => void)[]} */
const awaitingParams = [];

/**
 * Besides the server's topics there are "connected", with a boolean, "sheet", with an output, and those that the
 * page's modules announce to each other.
 * @param {string} topic
 * @param {(item: any) => void} listener
 */
export function on(topic, listener) {
  listeners.set(topic, [...(listeners.get(topic) ?? []), listener]);
}

/**
 * @param {string} topic
 * @param {unknown} item
 */
export function announce(topic, item) {
  for (const listener of listeners.get(topic) ?? []) listener(item);
}

/** @param {object} message */
export function send(message) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
}

/**
 * Sends a change of a param, and settles when the page has the server's params again.
 * @param {object} message
 */
export function change(message) {
  send(message);
  answer = new Promise((done) => {
    awaitingParams.push(done);
    setTimeout(done, SILENCE_MS);
  });
  return answer;
}

/** Settles when no change of a param is on its way. */
export function answered() {
  return answer;
}

on("params", () => {
  for (const done of awaitingParams.splice(0)) done();
});

/** Keeps trying, since a tunnel that has dropped may come back. */
export function connect() {
  socket = new WebSocket(`ws://${location.host}${location.pathname.replace(/[^/]*$/, "socket")}`);
  socket.binaryType = "arraybuffer";
  socket.onopen = () => announce("connected", true);
  socket.onclose = () => {
    announce("connected", false);
    setTimeout(connect, RETRY_MS);
  };
  socket.onmessage = ({ data }) => {
    if (typeof data !== "string") return announce("sheet", readSheet(data));
    for (const [topic, item] of Object.entries(JSON.parse(data))) announce(topic, item);
  };
}
