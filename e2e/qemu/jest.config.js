import unit from '../../jest.config.js';

/** End-to-end tests on virtual machines. Where those are emulated, each takes minutes. */
export default {
  ...unit,
  roots: ['<rootDir>/e2e/qemu'],
  globals: { PATIENCE: 3 },
  testTimeout: 1_200_000,
  verbose: true,
};
