import { generateKeyPair } from '@ebbtide/pki';
import { expect } from '@jest/globals';
import * as fc from 'fast-check';
import { pack } from '@ebbtide/backup';
import { clusterPath, homeNamespace, isSecretPath } from '@ebbtide/sdk';
import { chunkSizes, cut, fuzz, mutatedBytes, mutatedJson, mutatedText } from '#fuzz';
import { dataOf, inspectCluster, secretsOf } from './backups/contents';
import { fieldAt } from './backups/protobuf';
import { sniff } from './balancing/sniff';
import { parseRoute } from './front/route';
import { nextTime } from './sleep/cron';

const places = fc.record({
  account: fc.constantFrom(`did:plc:${'a'.repeat(24)}`, 'did:web:a.test', 'did:web:a.test%3A8443'),
  name: fc.constantFrom('a', 'shop', 'clusters'),
});
const TURNS = ['/', '/../', '%2f', '%2e%2e', '%', '?', '/clusters/did:web:b.test/other'];

fuzz(
  "nothing after a cluster's path leads to another cluster",
  fc.tuple(places, mutatedText(fc.constant('api/v1/pods?watch=1'), TURNS)),
  ([{ account, name }, rest]) => {
    const route = parseRoute(`${clusterPath(account, name)}/${rest}`);
    // HTTP lets no line end into a path.
    if (route || !/[\r\n\u2028\u2029]/.test(rest))
      expect(route).toEqual({ clusterKey: `${homeNamespace(account)}/${name}`, path: `/${rest}` });
  },
);

fuzz(
  'a mutated path is refused, or leads to the cluster that it names',
  mutatedText(
    places.map(({ account, name }) => `${clusterPath(account, name)}/api?a=/b`),
    TURNS,
  ),
  (url) => {
    const route = parseRoute(url);
    if (!route) return;
    const [, root, account, name] = url.split('?')[0]!.split('/');
    const isBare = root !== 'clusters' || account === undefined;
    expect(route.clusterKey).toBe(
      isBare ? undefined : `${homeNamespace(decodeURIComponent(account))}/${name}`,
    );
    expect(route.path).toMatch(/^\//);
    expect(url.endsWith(route.path.slice(1))).toBe(true);
  },
  200,
);

function sized(width: number, ...parts: (Uint8Array | number[])[]) {
  const all = Buffer.concat([Buffer.alloc(width), ...parts.map((part) => Buffer.from(part))]);
  all.writeUIntBE(all.length - width, 0, width);
  return all;
}
const some = fc.uint8Array({ maxLength: 12 });
const hosts = fc.constantFrom('a', 'App.Example.com', 'a-1.test.');
const hellos = fc
  .tuple(hosts, some, fc.array(some, { maxLength: 3 }), chunkSizes)
  .map(([host, session, others, sizes]) => {
    const name = [0, 0, ...sized(2, sized(2, [0], sized(2, Buffer.from(host))))];
    const extensions = sized(2, ...others.map((body) => [0, 10, ...sized(2, body)]), name);
    const hello = sized(
      3,
      Buffer.alloc(34, 3),
      sized(1, session),
      sized(2, [19, 1]),
      sized(1, [0]),
      extensions,
    );
    const records = cut(
      Buffer.from([1, ...hello]),
      sizes.map((size) => size + 6),
    );
    return { host, bytes: Buffer.from(records.flatMap((record) => [22, 3, 1, ...sized(2, record)])) };
  });
const heads = fc
  .tuple(hosts, fc.constantFrom('', ':80'), fc.constantFrom('\n', '\r\n'))
  .map(([host, port, end]) => ({
    host,
    bytes: Buffer.from(['GET / HTTP/1.1', 'X-Host: b', `Host: ${host}${port}`, '', ''].join(end)),
  }));
const greetings = fc.oneof(hellos, heads);

fuzz(
  'a greeting names its host once it is whole, whatever follows',
  fc.tuple(greetings, fc.nat()),
  ([{ host, bytes }, at]) => {
    expect(sniff(bytes.subarray(0, at % bytes.length))).toBeUndefined();
    expect(sniff(Buffer.concat([bytes, Buffer.from('host: c\n\n')]))?.host).toBe(
      host.toLowerCase().replace(/\.$/, ''),
    );
  },
);

fuzz(
  'a mutated greeting names a plain host or none, and the same however it is cut',
  fc.tuple(mutatedBytes(greetings.map(({ bytes }) => bytes)), chunkSizes),
  ([bytes, sizes]) => {
    let length = 0;
    const first = cut(bytes, sizes)
      .values()
      .map((chunk) => sniff(bytes.subarray(0, (length += chunk.length))))
      .find(Boolean);
    expect(first).toEqual(sniff(bytes));
    expect(first?.host ?? '').toMatch(/^[-a-z0-9_.]{0,254}$/);
  },
);

const varint = (value: number): number[] =>
  value < 128 ? [value] : [128 + (value % 128), ...varint(value >>> 7)];
const field = (number: number, body: Iterable<number>) => [
  ...varint(number * 8 + 2),
  ...varint([...body].length),
  ...body,
];
const messages = fc
  .tuple(fc.nat(), fc.uint8Array({ maxLength: 200, size: 'max' }))
  .map(([number, value]) => ({
    value: Buffer.from(value),
    bytes: Buffer.from([8, ...varint(number), ...field(2, [...field(1, [7]), ...field(20, value)])]),
  }));

fuzz(
  'a protobuf field is found whole, or not at all',
  fc.tuple(messages, fc.nat()),
  ([{ value, bytes }, at]) => {
    expect(fieldAt(bytes, 2, 20)?.toString('hex')).toBe(value.toString('hex'));
    expect(fieldAt(bytes.subarray(0, at % bytes.length), 2, 20)).toBeUndefined();
  },
);

fuzz(
  'a field of a mutated protobuf is as long as it says',
  mutatedBytes(messages.map(({ bytes }) => bytes)),
  (bytes) => {
    const found = fieldAt(bytes, 2, 20);
    if (!found) return;
    const before = bytes.subarray(0, found.byteOffset - bytes.byteOffset);
    const length = before.subarray(before.subarray(0, -1).findLastIndex((byte) => byte < 128) + 1);
    expect(length.reduceRight((sum, byte) => sum * 128 + (byte & 127), 0)).toBe(found.length);
  },
);

const cronField = (min: number, max: number) =>
  fc.oneof(
    fc.constant({ text: '*', has: (value: number) => value >= min }),
    fc
      .tuple(fc.integer({ min, max }), fc.integer({ min, max }), fc.integer({ min: 1, max: 9 }))
      .map(([a, b, step]) => {
        const [low, high] = [Math.min(a, b), Math.max(a, b)];
        return {
          text: `${low}-${high}/${step}`,
          has: (value: number) => value >= low && value <= high && (value - low) % step === 0,
        };
      }),
  );
const times = fc.integer({ min: 1_700_000_000, max: 2_000_000_000 }).map((seconds) => seconds * 1_000);

fuzz(
  'a schedule is due at the first minute that fits it',
  fc.tuple(cronField(0, 59), cronField(0, 23), cronField(0, 6), times),
  ([minute, hour, weekday, after]) => {
    const time = new Date(after - (after % 60_000));
    do time.setTime(time.getTime() + 60_000);
    while (!(
      minute.has(time.getUTCMinutes()) &&
      hour.has(time.getUTCHours()) &&
      weekday.has(time.getUTCDay())
    ));
    expect(nextTime(`${minute.text} ${hour.text} * * ${weekday.text}`, 'UTC', after)).toBe(time.getTime());
  },
  30,
);

fuzz(
  'a mutated schedule is refused, or is due never or at a later whole minute',
  fc.tuple(
    mutatedText(fc.constantFrom('*/5 2 * * *', '0,30/7 1-3 29 feb ?', '1-9/2 0 1 * mon-fri', '@daily', ''), [
      '/',
      '-',
      '.5',
    ]),
    fc.constantFrom('UTC', 'Europe/Berlin', 'Australia/Lord_Howe'),
    times,
  ),
  ([schedule, zone, after]) => {
    let time;
    try {
      time = nextTime(schedule, zone, after);
    } catch (error) {
      return expect(String(error)).toMatch(/^Error: A schedule /);
    }
    if (time !== undefined) expect([time > after, time % 60_000]).toEqual([true, 0]);
  },
);

const tokenVerifiers = [generateKeyPair().publicKey];
const secretboxKey = Buffer.alloc(32, 'hush').toString('base64');
const CONTENTS = [
  ['cluster', '', { settings: { hold: '1m' }, keys: { secretboxKey, tokenVerifiers } }],
  ['data', 'configmaps/default/a', 'one'],
  ['data', 'pods/default/b', 'two'],
  ['secret', 'app/db', [{ key: 'k', base64: secretboxKey }]],
] as const;
const parts = CONTENTS.map(([section, name, value]) => {
  const entry = { section, name, value: JSON.stringify(value) };
  const mutated = fc.oneof(
    mutatedJson(fc.constant(value)).map((other) => [{ ...entry, value: JSON.stringify(other) }]),
    ...Object.entries(entry).map(([part, text]) =>
      mutatedText(fc.constant(text)).map((other) => [{ ...entry, [part]: other }]),
    ),
    fc.constantFrom([], [entry, entry]),
  );
  return { entry, mutated };
});

fuzz(
  "a cluster's mutated archive is refused without quoting a key, or can all be restored",
  fc.oneof(
    ...parts.map(({ mutated }, index) =>
      mutated.map((others) => parts.map(({ entry }) => entry).toSpliced(index, 1, ...others)),
    ),
  ),
  async (entries) => {
    const packed = () =>
      pack(
        'cluster',
        entries.map(({ section, name, value }) => ({
          section,
          name: Buffer.from(name),
          value: Buffer.from(value),
        })),
      );
    const manifest = await inspectCluster(packed(), 2 ** 20).catch((error) => {
      expect(error).toMatchObject({ name: 'EbbtideError', code: 'invalid' });
      expect(error.message).not.toContain(secretboxKey.slice(0, 8));
    });
    if (!manifest) return;
    expect(Buffer.from(manifest.keys.secretboxKey, 'base64')).toHaveLength(32);
    const keys = await Array.fromAsync(
      dataOf(packed(), '/p', { from: secretboxKey, to: secretboxKey }),
      ({ key }) => key.toString('hex'),
    );
    expect(keys).toEqual([...new Set(keys)].sort());
    for await (const { path } of secretsOf(packed())) expect(isSecretPath(path)).toBe(true);
  },
  50,
);
