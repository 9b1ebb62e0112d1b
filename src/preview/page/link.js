// The socket to clhost: news by topic and ordered outputs come down it, and requests go up.
import { Sheet } from "./data.js";

const RETRY_MS = 2000;

/** @type {Map<string, ((item: any) => void)[]>} */
const listeners = new Map();
/** @type {WebSocket | undefined} */
let socket;

/**
 * Besides the server's topics there are "connected", with a boolean, and "sheet", with an output.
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
    if (typeof data !== "string") return announce("sheet", new Sheet(data));
    for (const [topic, item] of Object.entries(JSON.parse(data))) announce(topic, item);
  };
}
