// What a step reads from its runner, and tells it.

import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";

/**
 * A variable, or empty text.
 * @param {string} name
 */
export const variable = (name) => process.env[name] ?? "";

/** @param {string} name */
export const input = (name) => variable(`INPUT_${name.toUpperCase()}`).trim();

/**
 * Adds values to the step's outputs, or to the state that its post step gets as STATE_NAME.
 * @param {"GITHUB_OUTPUT" | "GITHUB_STATE"} file
 * @param {Record<string, string | number>} values
 */
export function record(file, values) {
  const end = randomUUID();
  const entries = Object.entries(values).map(([name, value]) => `${name}<<${end}\n${String(value)}\n${end}\n`);
  appendFileSync(variable(file), entries.join(""));
}

/**
 * @param {"warning" | "error"} level
 * @param {string} message
 */
export function annotate(level, message) {
  console.log(`::${level} title=headroom::${message.replace(/[%\r\n]/g, encodeURIComponent)}`);
}

/**
 * The Action's own trouble is a warning, and never fails the job.
 * @param {string} consequence
 * @param {() => Promise<void>} work
 */
export async function despiteTrouble(consequence, work) {
  try {
    await work();
  } catch (error) {
    const causes = [];
    for (let each = error; each instanceof Error; each = each.cause) causes.push(each.message);
    annotate("warning", [consequence, ...causes].join(": "));
  }
}
