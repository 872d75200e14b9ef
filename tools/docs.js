// Writes the pages that are made from the code. With `--check`, it only fails if one is stale, or a link is broken.
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { ROOT } from './checkout.js';
import { chartPage } from './docs/chart.js';
import { cliPage } from './docs/cli.js';
import { httpPage } from './docs/http.js';
import { brokenLinks } from './docs/links.js';
import { natsPage } from './docs/nats.js';
import { programsPage } from './docs/programs.js';
import { resourcesPage } from './docs/resources.js';
import { loadSources, read } from './docs/sources.js';

const sources = await loadSources();
const pages = {
  'docs/reference/cli.md': cliPage(sources),
  'docs/reference/chart.md': chartPage(sources.valuesSchema()),
  'docs/reference/resources.md': resourcesPage(sources.customResourceDefinitions()),
  'docs/reference/programs.md': programsPage(),
  'docs/reference/http.md': httpPage(JSON.parse(read('docs/openapi.json'))),
  'docs/reference/nats.md': natsPage(sources),
  'docs/settings.md': sources.withTables(read('docs/settings.md')),
};

const isCheck = process.argv.includes('--check');
const faults = [];
for (const [name, draft] of Object.entries(pages)) {
  const filepath = join(ROOT, name);
  const text = await format(draft, { ...(await resolveConfig(filepath)), filepath });
  if (fs.existsSync(filepath) && read(name) === text) continue;
  if (isCheck) faults.push(`${name} is stale. \`npm run docs\` writes it again.`);
  else {
    fs.mkdirSync(dirname(filepath), { recursive: true });
    fs.writeFileSync(filepath, text);
  }
}
faults.push(...brokenLinks(ROOT));
process.stderr.write(faults.map((fault) => `${fault}\n`).join(''));
process.exitCode = faults.length > 0 ? 1 : 0;
