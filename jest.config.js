/** Unit tests, beside the code. */
export default {
  rootDir: import.meta.dirname,
  roots: ['<rootDir>/apps', '<rootDir>/libs', '<rootDir>/sim', '<rootDir>/tools'],
  testMatch: ['**/*.test.ts'],
  transform: { '\\.ts$': '@swc/jest' },
  // Not a library, since the lowest layers may import none.
  moduleNameMapper: { '^#fuzz$': '<rootDir>/tools/fuzz.js' },
  extensionsToTreatAsEsm: ['.ts'],
  // They share two cores with end-to-end tests, and some start a program that generates RSA keys.
  testTimeout: 120_000,
};
