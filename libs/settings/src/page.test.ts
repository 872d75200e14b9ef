import { existsSync, readFileSync } from 'node:fs';
import { expect, it } from '@jest/globals';
import { ACCOUNT_SETTINGS } from './accounts';
import { CATALOG, SECTIONS } from './catalog';
import { withTables } from './page';

const urlOf = (path: string) => new URL(`../../../${path}`, import.meta.url);

/** Services can't be imported from here, so the names are taken from their source. */
function namesIn(path: string): string[] {
  const source = existsSync(urlOf(path)) ? readFileSync(urlOf(path), 'utf8') : '';
  const quoted = [...source.matchAll(/'(\w+)'/g)].map(([, name]) => name!).filter((name) => name in CATALOG);
  if (path.startsWith('apps') && source.includes('...CLUSTER_SETTINGS'))
    quoted.push(...namesIn('libs/clusters/src/settings.ts'));
  return source.includes('...ACCOUNT_SETTINGS') ? [...quoted, ...ACCOUNT_SETTINGS] : quoted;
}

it('has a reference page that `npm run docs` would not change', () => {
  const page = readFileSync(urlOf('docs/settings.md'), 'utf8');
  expect(page).toBe(withTables(page));
});

it.each([...new Set(SECTIONS.flatMap(({ services }) => services))])(
  'lists for %s just the settings that it reads',
  (service) => {
    const listed = SECTIONS.filter(({ services }) => services.includes(service)).flatMap(({ settings }) =>
      Object.keys(settings),
    );
    const read = [...namesIn('libs/service/src/settings.ts'), ...namesIn(`apps/${service}/src/settings.ts`)];
    expect([...new Set(read)].sort()).toEqual(listed.sort());
  },
);

it('has no setting that no service reads', () => {
  const read = SECTIONS.flatMap(({ services, settings }) =>
    services.length > 0 ? Object.keys(settings) : [],
  );
  expect(read.sort()).toEqual(Object.keys(CATALOG).sort());
});
