// What the pages and the public surface are made from. It is TypeScript, so sources.js bundles this file.
export { examplesOf, EXIT_CODES, pathOf } from '../../apps/cli/src/help';
export { createProgram } from '../../apps/cli/src/program';
export { valuesSchema } from '../chart/src/values-schema';
export { COMMANDS, customResourceDefinitions, EVENTS, SENDERS } from '../../libs/sdk/src/index';
export { SECTIONS } from '../../libs/settings/src/catalog';
export { withTables } from '../../libs/settings/src/page';
