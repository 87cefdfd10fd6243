// Runs the program, which makes all the decisions.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

import { annotate, input, variable } from "./runner.js";

const badInput = 2;
const overBudget = 3;

/** On a self-hosted runner the agent has the rights, and the job takes none unless the workflow asks for more. */
function usesSudo() {
  const asked = [input("expand"), input("toolchains")].some((choice) => choice.toLowerCase() === "true");
  const wanted = process.getuid?.() !== 0 && (asked || variable("RUNNER_ENVIRONMENT") === "github-hosted");
  return wanted && spawnSync("sudo", ["--non-interactive", "--preserve-env", "true"]).status === 0;
}

/**
 * An option for each of its values that is not empty. Joined to its name, a value cannot pass for an option.
 * @param {string} name
 * @param {string[]} values
 */
export const option = (name, ...values) =>
  values.filter((value) => value.trim()).map((value) => `--${name}=${value.trim()}`);

/**
 * A release that is older than this Action lacks some of its options, which is no fault of the inputs.
 * @param {string} program
 * @param {string[]} words
 */
function knowsOptions(program, words) {
  const help = [[], words.slice(0, 2)]
    .map((command) => spawnSync(program, [...command, "--help"], { encoding: "utf8" }).stdout)
    .join("");
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  return words.slice(0, end).every((word) => help.includes(/^--[a-z-]+/.exec(word)?.[0] ?? ""));
}

/**
 * Returns what the program prints, and makes annotations of its warnings. Bad input or a budget fails the step, and
 * any other failure is thrown.
 * @param {string} program
 * @param {string[]} words
 */
export async function run(program, words) {
  const child = usesSudo()
    ? spawn("sudo", ["--non-interactive", "--preserve-env", program, ...words])
    : spawn(program, words);
  child.stdin.end();
  createInterface(child.stderr).on("line", (line) => {
    const [, level, message] = /^headroom: (warning|error|info): (.*)/.exec(line) ?? [];
    if (level === "warning" || level === "error") annotate(level, message ?? "");
    else console.log(message ?? line);
  });
  const [output] = await Promise.all([text(child.stdout), once(child, "close")]);
  if (child.exitCode === badInput && !knowsOptions(program, words)) {
    throw new Error("this release of headroom is older than the Action; name a later one in the input release");
  }
  if (child.exitCode === overBudget) annotate("error", "the job is over its disk budget");
  if (child.exitCode === badInput || child.exitCode === overBudget) process.exitCode = child.exitCode;
  else if (child.exitCode !== 0) throw new Error(`it ended with ${String(child.exitCode ?? child.signalCode)}`);
  return output;
}
