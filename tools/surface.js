// Records the public API in surface/recorded.json, and fails if it has a breaking change. With `--check`, it writes
// nothing, and also fails if the record is out of date.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { fail, ROOT } from './checkout.js';
import { currentSurface } from './surface/current.js';
import { breaks } from './surface/facts.js';

const file = join(ROOT, 'tools/surface/recorded.json');
const recorded = fs.readFileSync(file, 'utf8');
const current = await currentSurface();

const found = breaks(JSON.parse(recorded), current);
if (found.length > 0) fail(`Programs that work today would break:\n${found.join('\n')}`);

const sorted = (/** @type {object} */ facts) =>
  Object.fromEntries(Object.entries(facts).sort(([a], [b]) => (a < b ? -1 : 1)));
const text = `${JSON.stringify({ offers: sorted(current.offers), demands: sorted(current.demands) }, null, 2)}\n`;
if (!process.argv.includes('--check')) fs.writeFileSync(file, text);
else if (text !== recorded) fail('The public surface has grown. `npm run surface` records it.');
