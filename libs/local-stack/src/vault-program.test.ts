import { expect, it } from '@jest/globals';
import { vaultProgram } from './vault-program';

it('finds the program by its path or its name, and names the variable if there is none', () => {
  expect(vaultProgram({})).toBeUndefined();
  expect(vaultProgram({ EBB_VAULT_PROGRAM: process.execPath })).toBe(process.execPath);
  expect(vaultProgram({ EBB_VAULT_PROGRAM: 'sh' })).toMatch(/^\/.*\/sh$/);
  expect(() => vaultProgram({ EBB_VAULT_PROGRAM: import.meta.dirname })).toThrow('EBB_VAULT_PROGRAM must be');
});
