import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { LocalDigitalOcean } from '@ebbtide/local-cloud';
import { listen } from '@ebbtide/sockets';
import { afterAll, afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import { UnsecuredJWT } from 'jose';
import { parseCommandLine } from '../command-line';
import type { CloudConfig } from '../config';
import { loadConfig } from '../load-config';
import { setUp } from './setup';

const [ALICE, BOB, GONE] = ['a', 'b', 'c'].map((letter) => `did:plc:${letter.repeat(24)}`) as [
  string,
  string,
  string,
];
const HANDLES: Record<string, string> = { 'alice.test': ALICE, 'bob.test': BOB };
const [APP, MAIN, WRONG] = ['abcd-efgh-ijkl-mnop', 'the-main-one', 'zzzz-zzzz-zzzz-zzzz'];
const SCOPES: Record<string, string> = { [APP]: 'com.atproto.appPass', [MAIN]: 'com.atproto.access' };

/** PLC directory and PDS in one. The end-to-end tests use the real ones. */
const server = createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url!, url);
  const answer = (body: object, status = 200) => response.writeHead(status).end(JSON.stringify(body));
  if (pathname.endsWith('resolveHandle')) return answer({ did: HANDLES[searchParams.get('handle')!] });
  if (pathname.endsWith('createSession')) {
    const { identifier, password } = (await json(request)) as any;
    const scope = SCOPES[password];
    return scope
      ? answer({ did: identifier, accessJwt: new UnsecuredJWT({ scope }).encode() })
      : answer({}, 401);
  }
  const [handle, id] = Object.entries(HANDLES).find(([, did]) => did === pathname.slice(1)) ?? [];
  const service = [{ id: '#atproto_pds', serviceEndpoint: url }];
  return id ? answer({ id, alsoKnownAs: [`at://${handle}`], service }) : answer({}, 404);
});
await listen(server, { host: '127.0.0.1', port: 0 });
const url: string = `http://127.0.0.1:${(server.address() as any).port}`;

const cloud = await LocalDigitalOcean.start();

let folder: string;
let said: string[];
const at = (name: string) => join(folder, name);
const read = (name: string) => fs.readFileSync(at(name), 'utf8');
const written = () => loadConfig(parseCommandLine(['--config', at('bidder.yaml')]), {});

beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-setup-'));
  said = [];
});
afterEach(() => fs.rmSync(folder, { recursive: true }));
afterAll(() => (server.close().closeAllConnections(), cloud.stop()));

/** With `answers`, a person is at a terminal. */
async function setup(
  flags: string,
  {
    env = { EBB_BIDDER_PASSWORD: APP } as NodeJS.ProcessEnv,
    answers = undefined as string[] | undefined,
  } = {},
) {
  const where = `--plc-url ${url} --handle-resolver ${url} --allow-range 127.0.0.0/8 --unit ${at('bidder.service')}`;
  const file = flags.includes('--config') ? '' : `--config ${at('bidder.yaml')}`;
  const say = (line: string) => void said.push(line);
  const ask = async (question: string, secret?: string) => {
    say(`${secret ?? 'open'}: ${question}`);
    return answers!.shift() ?? Promise.reject(new Error(`No answer to ${question}`));
  };
  const commandLine = parseCommandLine(`setup ${where} ${file} ${flags}`.trim().split(/ +/));
  await setUp(commandLine, {
    env,
    terminal: answers && { ask, say },
    print: say,
    program: ['/bin/node', '/main.js'],
  });
  return said.join('\n');
}

const SANDBOX = '--account alice.test --driver sandbox --no-egress';

it('serves only its own account by default, at no address, and keeps the password in a private file', async () => {
  const output = await setup(SANDBOX);
  expect(written()).toMatchObject({
    account: { did: ALICE, appPassword: APP },
    serves: [ALICE],
    sandbox: { egress: false },
    capacity: { mem: expect.any(String) },
  });
  expect(written().url).toBeUndefined();
  expect(fs.statSync(at('bidder.password')).mode & 0o777).toBe(0o600);
  expect(output + read('bidder.yaml') + read('bidder.service')).not.toContain(APP);
  expect(read('bidder.service')).toContain(`ExecStart=/bin/node /main.js --config ${at('bidder.yaml')}\n`);
  expect(output).toContain('ebb bidders trust alice.test');
});

it('stores handles as DIDs, copies a password file, and passes other flags on', async () => {
  fs.writeFileSync(at('given'), `${APP}\r\n`, { mode: 0o666 });
  const flags = `--serve @Bob.test,${BOB},${ALICE} --max-guests 3 --url https://b.example --password-file ${at('given')}`;
  expect(await setup(`${SANDBOX} ${flags}`, { env: {} })).toContain('reach it at https://b.example');
  fs.rmSync(at('given'));
  expect(written()).toMatchObject({
    serves: [BOB, ALICE],
    capacity: { guests: 3 },
    account: { appPassword: APP },
  });
});

it('asks a person again after each wrong answer, and never repeats a password', async () => {
  const answers = [
    APP,
    'nobody.test',
    'alice.test',
    WRONG,
    MAIN,
    APP,
    'bob.test',
    'docker',
    'sandbox',
    '1.5G',
    '1G',
  ];
  const output = await setup('--no-egress', { env: {}, answers });
  expect(answers).toEqual([]);
  expect(written()).toMatchObject({ serves: [BOB], driver: 'sandbox', capacity: { mem: '1G' } });
  expect(output).toMatch(
    /must be a handle.*No account has.*not an app password.*main password.*must be sandbox.*whole size/s,
  );
  expect(said.filter((line) => line.startsWith('secret: An app password'))).toHaveLength(3);
  for (const secret of [APP, MAIN, WRONG]) expect(output).not.toContain(secret);
});

it.each([
  ['--driver sandbox', APP, '--account is missing'],
  [SANDBOX, '', 'The password is missing'],
  [SANDBOX, WRONG, 'not an app password of alice.test'],
  [SANDBOX, MAIN, 'main password'],
  [`${SANDBOX} --password ${APP}`, APP, 'anyone on the machine could read it'],
  [`${SANDBOX} --token ${APP}`, APP, 'Use --token-file'],
  [`--account ${APP}`, APP, '--account: An account must be a handle'],
  [`${SANDBOX} --serve ${GONE}`, APP, `--serve: The account ${GONE} could not be looked up`],
  [`${SANDBOX} --max-guests 0`, APP, '--max-guests must be a whole number'],
  [`${SANDBOX} --allow-range x`, APP, '--allow-range must be an address range'],
  [`${SANDBOX} --handle-resolver x`, APP, '--handle-resolver must be'],
  [`${SANDBOX} --unit FOLDER/bidder`, APP, '--unit must name a file such as'],
  [`${SANDBOX} --config FOLDER/bidder.json`, APP, 'ends in .yaml or .yml'],
  ['--account alice.test --image FOLDER/none', APP, 'A check found a fault'],
])('writes nothing for `%s` with the password %j', async (flags, password, message) => {
  const env = { EBB_BIDDER_PASSWORD: password };
  const error = await setup(flags.replace('FOLDER', folder), { env }).catch((each: Error) => each.message);
  expect(error).toContain(message);
  expect(error).not.toContain(APP);
  expect(fs.readdirSync(folder)).toEqual([]);
});

describe('a second run', () => {
  beforeEach(() => setup(`${SANDBOX} --max-guests 1`));

  it("with the same settings only corrects a secret's mode", async () => {
    fs.chmodSync(at('bidder.password'), 0o644);
    expect((await setup(`${SANDBOX} --max-guests 1`)).match(/^Kept /gm)).toHaveLength(3);
    expect(fs.statSync(at('bidder.password')).mode & 0o777).toBe(0o600);
  });

  it.each([[undefined], [['']]])('changes nothing without consent (answers: %j)', async (answers) => {
    fs.rmSync(at('bidder.password'));
    await expect(setup(`${SANDBOX} --serve alice.test --total-mem 1G`, { answers })).rejects.toThrow(
      `other content: ${at('bidder.yaml')}. Nothing was written`,
    );
    expect([read('bidder.yaml').includes('guests: 1'), fs.existsSync(at('bidder.password'))]).toEqual([
      true,
      false,
    ]);
  });

  it.each([
    ['--overwrite', undefined],
    ['', ['y']],
  ])('replaces a file with %j and the answers %j, and says so', async (flag, answers) => {
    const output = await setup(`${SANDBOX} --serve bob.test --total-mem 1G ${flag}`, { answers });
    expect(output).toContain(`Replaced ${at('bidder.yaml')}`);
    expect(written().serves).toEqual([BOB]);
  });

  it('does not write through or over a symbolic link', async () => {
    fs.rmSync(at('bidder.password'));
    fs.symlinkSync(at('elsewhere'), at('bidder.password'));
    await expect(setup(`${SANDBOX} --overwrite`)).rejects.toThrow('is not a regular file');
    expect(fs.existsSync(at('elsewhere'))).toBe(false);
  });
});

describe('with the digitalocean driver', () => {
  const CLOUD = `--account alice.test --api-url ${cloud.url}`;

  it('asks for the token and both ceilings, and keeps the token in a private file', async () => {
    const output = await setup(CLOUD, {
      answers: ['', 'digitalocean', cloud.token, 'fra1', '', '2', '$1', '0.5'],
    });
    const { digitalocean } = written() as CloudConfig;
    expect(digitalocean).toMatchObject({ region: 'fra1', maxDroplets: 2, maxPricePerHour: 0.5 });
    expect([digitalocean.readToken(), fs.statSync(at('bidder.token')).mode & 0o777]).toEqual([
      cloud.token,
      0o600,
    ]);
    expect(output).toMatch(/secret: A DigitalOcean API token.*Without --vpc-uuid.*Without --ssh-keys/s);
    expect(output + read('bidder.yaml') + read('bidder.service')).not.toContain(cloud.token);
  });

  it.each([
    ['--region fra1 --max-droplets 1', cloud.token, /--max-price-per-hour is missing/],
    ['--region fra1 --max-droplets 1 --max-price-per-hour 1', 'revoked', /fault .*token/],
    ['--region abc9 --max-droplets 1 --max-price-per-hour 1', cloud.token, /fault .*abc9/],
    ['--region fra1 --max-droplets 1 --max-price-per-hour 0.001', cloud.token, /fault .*cheapest droplet/],
  ])('writes nothing for `%s`', async (flags, token, expected) => {
    const env = { EBB_BIDDER_PASSWORD: APP, EBB_BIDDER_DIGITALOCEAN_TOKEN: token };
    await setup(`${CLOUD} --driver digitalocean ${flags}`, { env }).catch((error: Error) =>
      said.push(error.message),
    );
    expect([said.join('\n'), fs.readdirSync(folder)]).toEqual([expect.stringMatching(expected), []]);
  });
});
