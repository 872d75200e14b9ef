import { expect, it } from '@jest/globals';
import { policyFor } from './policy';

const connectsOf = (url: string) => /connect-src ([^;]*)/.exec(policyFor(url))?.[1];
const forPds = (pds: string) => connectsOf(`/associate?pds=${encodeURIComponent(pds)}`);

it.each(['/', '/callback?pds=https://pds.example'])('lets %s connect only to the gateway', (url) => {
  expect(connectsOf(url)).toBe("'self'");
});

it.each(['https://pds.example', 'https://pds.example:8443', 'http://localhost:2583'])(
  'lets the association page connect only to %s',
  (pds) => expect(forPds(pds)).toBe(pds),
);

it.each([
  '',
  'http://pds.example',
  'http://localhost.example',
  'https://*',
  'https://*.example',
  "https://pds.example 'self'",
  'https://pds.example; script-src *',
  'https://pds.example\r\nx: y',
  'https://pds.example\n',
])('lets it connect nowhere for %j', (pds) => expect(forPds(pds)).toBe("'none'"));
