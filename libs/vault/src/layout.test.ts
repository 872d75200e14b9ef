import { readFileSync } from 'node:fs';
import { expect, it } from '@jest/globals';
import { SERVICE_POLICY } from './layout';

it('the manual gives the policy that the tests run on', () => {
  expect(readFileSync(new URL('../../../docs/guides/secrets-setup.md', import.meta.url), 'utf8')).toContain(
    `<<EOF\n${SERVICE_POLICY}EOF`,
  );
});
