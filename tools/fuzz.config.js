import { randomInt } from 'node:crypto';
import unit from '../jest.config.js';

const seed = (process.env.FUZZ_SEED ||= String(randomInt(2 ** 31)));
const seconds = (process.env.FUZZ_SECONDS ||= '10');
if (!/^-?\d+$/.test(seed) || !(Number(seconds) > 0 && Number(seconds) <= 86_400))
  throw new Error('FUZZ_SEED must be a whole number, and FUZZ_SECONDS more than 0 and at most 86400.');
process.stdout.write(`To run these cases again: FUZZ_SEED=${seed} FUZZ_SECONDS=${seconds} npm run fuzz\n`);

/** The fuzz tests alone, with each property tried for FUZZ_SECONDS. */
export default { ...unit, testMatch: ['**/*.fuzz.test.ts'] };
