// Starts the page. Each module listens to the link for the topics that it shows.
import "./command.js";
import "./flaws.js";
import "./input.js";
import "./inspector.js";
import "./keys.js";
import { connect } from "./link.js";
import "./params.js";
import "./presets.js";
import "./rewind.js";
import "./saved.js";
import "./status.js";
import "./strip.js";
import "./toolbar.js";

connect();
