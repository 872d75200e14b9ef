import { fuzz, mutatedBytes, mutatedJson, mutatedText } from '#fuzz';
import { pack } from '@ebbtide/backup';
import { fieldAt } from '@ebbtide/etcd';
import { generateKeyPair } from '@ebbtide/pki';
import { isSecretPath } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import * as fc from 'fast-check';
import { dataOf, inspectCluster, secretsOf } from './backups/contents';
import { nextTime } from './sleep/cron';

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

const packedOf = (entries: Record<'section' | 'name' | 'value', string>[]) =>
  pack(
    'cluster',
    entries.map(({ section, name, value }) => ({
      section,
      name: Buffer.from(name),
      value: Buffer.from(value),
    })),
  );

it('restores the archive that the mutations start from', async () => {
  const packed = () => packedOf(parts.map(({ entry }) => entry));
  expect(await inspectCluster(packed(), 2 ** 20)).toMatchObject(CONTENTS[0][2]);
  const data = dataOf(packed(), '/p', { from: secretboxKey, to: secretboxKey });
  expect(await Array.fromAsync(data, ({ key }) => String(key))).toEqual([
    '/p/configmaps/default/a',
    '/p/pods/default/b',
  ]);
  expect(await Array.fromAsync(secretsOf(packed()), ({ path }) => path)).toEqual(['app/db']);
});

fuzz(
  "a cluster's mutated archive is refused without quoting a key, or can all be restored",
  fc.oneof(
    ...parts.map(({ mutated }, index) =>
      mutated.map((others) => parts.map(({ entry }) => entry).toSpliced(index, 1, ...others)),
    ),
  ),
  async (entries) => {
    const packed = () => packedOf(entries);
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
