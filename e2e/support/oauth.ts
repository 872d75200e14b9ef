import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { afterAll, expect } from '@jest/globals';
import type { Browser } from 'playwright-core';
import { launchBrowser } from './browser';
import type { Person } from './people';
import { eventually, patient } from './shell';

/** A PDS's own tables: the mail that it would send, and the sessions that its account page would end. */
export function queryPds(folder: string, sql: string, did: string): any[] {
  const db = new DatabaseSync(join(folder, 'account.sqlite'), { timeout: 5_000 });
  try {
    return db.prepare(sql).all(did);
  } finally {
    db.close();
  }
}

/** Runs `ebb` with its input open. */
export function converse(person: Pick<Person, 'env'>, args: string[], env = {}) {
  const child = spawn('ebb', args, { env: { ...person.env, ...env }, timeout: patient(120_000) });
  let said = '';
  child.stderr.on('data', (text) => (said += text));
  return {
    until: (pattern: RegExp) => eventually(() => (expect(said).toMatch(pattern), pattern.exec(said)![0])),
    type: (line: string) => child.stdin.write(`${line}\n`),
    done: new Promise((resolve) => child.on('close', (code) => resolve({ code, said }))),
  };
}

/** Returns a way to answer at the PDS, which resolves to the address at which the browser ends. */
export function consentInBrowser(nameOfLoopback?: string) {
  let browser: Browser | undefined;
  afterAll(() => browser?.close());
  return async (url: string, { password }: Pick<Person, 'password'>, answer = 'Authorize') => {
    const page = await (browser ??= await launchBrowser(nameOfLoopback)).newPage({ ignoreHTTPSErrors: true });
    page.setDefaultTimeout(patient(90_000));
    await page.goto(url);
    await page.locator('input[type=password]').fill(password);
    await page.getByRole('button', { name: 'Sign in', exact: true }).click();
    const ended = page.waitForRequest(/^http:\/\/127\.0\.0\.1(:\d+)?\/callback/);
    // With no port, nothing of ours listens there.
    await page.route('http://127.0.0.1/**', (route) => route.abort());
    await page.getByRole('button', { name: answer }).click();
    const request = await ended;
    await request.response();
    await page.close();
    return request.url();
  };
}

/** Runs `ebb account associate`, with the code that the PDS would mail. */
export async function associate(person: Person, pdsFolder: string) {
  const associating = converse(person, ['account', 'associate']);
  associating.type(person.password);
  await associating.until(/code is on its way/);
  associating.type(queryPds(pdsFolder, 'select token from email_token where did = ?', person.did)[0].token);
  expect(await associating.done).toMatchObject({ code: 0 });
}
