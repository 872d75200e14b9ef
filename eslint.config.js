import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

const layers = {
  // Knows nothing of Ebbtide.
  generic: ['generic'],
  provider: ['generic'],
  contract: [],
  pure: ['contract', 'pure'],
  shared: ['generic', 'contract', 'shared'],
  offline: ['generic', 'contract', 'pure', 'shared'],
  app: ['generic', 'contract', 'pure', 'shared', 'offline'],
};

export default defineConfig(
  { ignores: ['dist', '.nx', '.ebbtide'] },
  js.configs.recommended,
  ts.configs.strict,
  {
    plugins: { '@nx': nx },
    rules: {
      'no-undef': 'off',
      '@typescript-eslint/no-extraneous-class': ['error', { allowWithDecorator: true }],
      '@nx/enforce-module-boundaries': [
        'error',
        {
          depConstraints: Object.entries(layers).map(([layer, allowed]) => ({
            sourceTag: `layer:${layer}`,
            onlyDependOnLibsWithTags: allowed.map((name) => `layer:${name}`),
          })),
        },
      ],
    },
  },
  {
    files: ['{apps,libs,tools}/*/src/**/*.{ts,tsx}', 'bench/src/**/*.ts'],
    ignores: ['**/*.test.ts'],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-misused-promises': 'error',
      '@typescript-eslint/no-unsafe-argument': 'error',
      '@typescript-eslint/no-unsafe-assignment': 'error',
      '@typescript-eslint/no-unsafe-member-access': 'error',
      '@typescript-eslint/no-unsafe-return': 'error',
      // A message must never read "undefined" or "null".
      '@typescript-eslint/restrict-template-expressions': [
        'error',
        { allowAny: false, allowNullish: false, allowNumber: true, allowBoolean: true },
      ],
      '@typescript-eslint/restrict-plus-operands': ['error', { allowAny: false, allowNullish: false }],
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  {
    files: ['apps/*/src/**/*.ts'],
    ignores: ['**/*.test.ts', 'apps/{cli,console}/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector:
            "MemberExpression[object.name='Date'][property.name='now'], NewExpression[callee.name='Date'][arguments.length=0]",
          message: 'Take the time from an injected Clock, or as an argument.',
        },
      ],
    },
  },
  {
    files: ['{apps/scaler,libs/planner,libs/pods}/src/**/*.ts'],
    ignores: ['**/*.test.ts', 'libs/pods/src/trimmed-pod.ts'],
    rules: {
      'no-restricted-imports': [
        'error',
        {
          name: 'kubernetes-types/core/v1',
          importNames: [
            'Pod',
            'PodSpec',
            'PodStatus',
            'PodCondition',
            'Container',
            'ContainerStatus',
            'Volume',
          ],
          message: 'The scaler caches only a part of each pod. Use its type from @ebbtide/pods.',
        },
      ],
    },
  },
  {
    files: ['**/*.test.ts', 'e2e/**', 'sim/**'],
    rules: { '@typescript-eslint/no-explicit-any': 'off', '@typescript-eslint/no-non-null-assertion': 'off' },
  },
  { files: ['**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  // Set-up runs before npm has linked the workspaces, so it reaches the toolchain by its path.
  {
    files: ['tools/**/*.js', 'bin/**', 'examples/**', '**/jest.config.js'],
    rules: { '@nx/enforce-module-boundaries': 'off' },
  },
  // The simulation is test code that runs two apps together. Nothing imports it.
  { files: ['sim/**'], rules: { '@nx/enforce-module-boundaries': 'off' } },
);
