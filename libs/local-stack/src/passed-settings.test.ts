import { expect, it } from '@jest/globals';
import { passedSettings } from './passed-settings';

it("passes on a vault of the user's, and a bundle's URL as it is", () => {
  const given = {
    EBBTIDE_VAULT_URL: 'https://vault.example.com',
    EBBTIDE_VAULT_TOKEN: 'token',
    EBBTIDE_EXTERNAL_SECRETS: process.execPath,
    EBBTIDE_ESO_BUNDLE: `https://example.com/eso.yaml#sha256=${'0'.repeat(64)}`,
  };
  expect(passedSettings(given)).toEqual(given);
  expect(() => passedSettings({ ...given, EBBTIDE_VAULT_TOKEN: '' })).toThrow('needs both');
});
