// What `*.fuzz.test.ts` files import as `#fuzz`. They run briefly with a fixed seed, unless `npm run fuzz` runs them.
import { createContext, Script } from 'node:vm';
import { it } from '@jest/globals';
import * as fc from 'fast-check';

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const CAMPAIGN_MS = Number(process.env.FUZZ_SECONDS ?? 0) * 1_000;
const HANG_MS = 10_000;

// Only a script can be stopped in an endless loop.
const [script, context] = [new Script('run()'), createContext()];

/**
 * A test that `holds` neither throws nor hangs for any of the values.
 * @template T
 * @param {string} title
 * @param {fc.Arbitrary<T>} values
 * @param {(value: T) => void | Promise<void>} holds
 * @param {number} runs of the brief run
 */
export function fuzz(title, values, holds, runs = 60) {
  const test = async () => {
    let count = 0;
    const property = fc.property(values, async (value) => {
      count++;
      context.run = () => holds(value);
      await script.runInContext(context, { timeout: HANG_MS });
    });
    await fc.assert(property, {
      seed: SEED,
      numRuns: CAMPAIGN_MS ? Number.MAX_SAFE_INTEGER : runs,
      plugins: [fc.timeout(HANG_MS), ...(CAMPAIGN_MS ? [fc.interruptAfterTimeLimit(CAMPAIGN_MS)] : [])],
    });
    if (CAMPAIGN_MS) process.stdout.write(`${String(count).padStart(9)} cases: ${title}\n`);
  };
  it(title, test, CAMPAIGN_MS + 6 * HANG_MS);
}

/**
 * Up to three edits: a stretch is replaced, repeated or dropped, or the end is cut off.
 * @template T
 * @param {fc.Arbitrary<T[]>} valid
 * @param {fc.Arbitrary<T[]>} insert
 */
function edited(valid, insert) {
  const edit = fc.record({
    kind: fc.constantFrom('replace', 'overwrite', 'overwrite', 'insert', 'insert', 'drop', 'repeat', 'cut'),
    place: fc.noBias(fc.nat(2 ** 20)),
    length: fc.integer({ min: 1, max: 8 }),
    items: insert,
  });
  const edits = fc.oneof(fc.tuple(edit), fc.array(edit, { minLength: 1, maxLength: 3 }));
  return fc.tuple(valid, edits).map(([start, list]) =>
    list.reduce((all, { kind, place, length, items }) => {
      const at = place % (all.length + 1);
      if (kind === 'cut') return all.slice(0, at);
      if (kind === 'drop') return all.toSpliced(at, length);
      if (kind === 'repeat') return all.toSpliced(at, 0, ...all.slice(at, at + length));
      return all.toSpliced(at, { insert: 0, overwrite: items.length, replace: length }[kind], ...items);
    }, start),
  );
}

const WORDS = [
  ...'019-+.,:/?#%=*_"\'\\ \t\r\n\0eé\u2028\ud800',
  ...['..', '%2F', '%25', '1e9', '0x1', '.5', 'Infinity', 'constructor', '__proto__', '9'.repeat(20)],
];

/**
 * @param {fc.Arbitrary<string>} valid
 * @param {string[]} words that mean something to the parser
 */
export function mutatedText(valid, words = []) {
  const word = fc.oneof(
    fc.constantFrom(...WORDS),
    fc.constantFrom(...words, ''),
    fc.string({ maxLength: 2 }),
  );
  const letters = (/** @type {string} */ text) => [...text];
  return edited(valid.map(letters), word.map(letters)).map((all) => all.join(''));
}

/** @param {fc.Arbitrary<Uint8Array>} valid */
export function mutatedBytes(valid) {
  const byte = fc.oneof(fc.constantFrom(0, 1, 10, 127, 128, 255), fc.nat(255));
  return edited(
    valid.map((bytes) => Array.from(bytes)),
    fc.array(byte, { minLength: 1, maxLength: 4 }),
  ).map((all) => Buffer.from(all));
}

/**
 * One value at any depth is replaced, dropped, wrapped in a list or given one more field.
 * @param {fc.Arbitrary<unknown>} valid
 * @returns {fc.Arbitrary<unknown>}
 */
export function mutatedJson(valid) {
  const odd = fc.oneof(
    fc.constantFrom(null, true, '', -1, 0, 0.5, 2 ** 53, [], {}, [[]], [null], { toString: 0 }),
    fc.jsonValue({ maxDepth: 2 }),
  );
  /** @type {(value: unknown, depth: number) => fc.Arbitrary<unknown>} */
  const changed = (value, depth) => {
    /** @type {fc.Arbitrary<unknown>[]} */
    const here = [odd, fc.constant([value])];
    if (typeof value === 'string') here.push(mutatedText(fc.constant(value)));
    if (depth > 0) here.push(fc.constant(undefined));
    if (typeof value !== 'object' || value === null) return fc.oneof(...here);
    const key = fc.constantFrom('more', 'constructor', '__proto__', 'length');
    here.push(fc.tuple(key, odd).map(([name, more]) => ({ ...value, [name]: more })));
    const inside = Object.entries(value).map(([name, child]) =>
      fc
        .constant(child)
        .chain((each) => changed(each, depth + 1))
        .map((other) => Object.assign(Array.isArray(value) ? [] : {}, value, { [name]: other })),
    );
    return fc.oneof(fc.oneof(...here), ...inside, ...inside);
  };
  return valid.chain((value) => changed(value, 0)).map((value) => JSON.parse(JSON.stringify(value)));
}

/** Sizes for `cut`. */
export const chunkSizes = fc.array(
  fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 70_000 })),
  {
    minLength: 1,
    maxLength: 6,
  },
);

/**
 * In chunks of these sizes, in turn. What is left after 200 chunks comes whole.
 * @param {Buffer} bytes
 * @param {number[]} sizes
 */
export function cut(bytes, sizes) {
  const chunks = [];
  for (let at = 0; at < bytes.length;) {
    /** @type {number} */
    const size = chunks.length < 200 ? (sizes[chunks.length % sizes.length] ?? 1) : bytes.length;
    chunks.push(bytes.subarray(at, (at += size)));
  }
  return chunks;
}
