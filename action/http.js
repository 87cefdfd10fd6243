import { setTimeout as sleep } from "node:timers/promises";

const attempts = 3;

/**
 * The body of a successful answer. A server that is down or busy is asked again.
 * @param {string | URL} address
 * @param {RequestInit} [options]
 * @param {number} [seconds] For each attempt.
 * @returns {Promise<Buffer>}
 */
export async function request(address, options = {}, seconds = 15) {
  const url = new URL(address);
  // fetch would refuse it too, and print the password.
  if (url.username || url.password) throw new Error(`${url.host}: an address cannot carry a user or a password`);
  for (let attempt = 1; ; ++attempt) {
    let status = 0;
    try {
      const response = await fetch(url, { ...options, signal: AbortSignal.timeout(seconds * 1000) });
      if (response.ok) return Buffer.from(await response.arrayBuffer());
      status = response.status;
      throw new Error(`the answer is ${String(status)}`);
    } catch (cause) {
      const mayPass = status === 0 || status === 429 || status >= 500;
      // The rest of an address may be a credential.
      if (!mayPass || attempt === attempts) throw new Error(url.host, { cause });
    }
    await sleep(attempt * 500);
  }
}
