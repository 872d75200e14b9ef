import { code, page } from './markdown.js';
import { fieldTable } from './schemas.js';

/**
 * @typedef {object} Spec
 * @property {string} group
 * @property {{kind: string, plural: string}} names
 * @property {{name: string, schema: {openAPIV3Schema: import('./schemas.js').Schema}}[]} versions
 */

/** @param {{spec: object}[]} definitions */
export function resourcesPage(definitions) {
  return page('Resources', 'the CRDs of libs/sdk', [
    'The fields of [the resources in the hosting cluster](api.md#resources). A field with a `?` may be absent.',
    ...definitions.flatMap(({ spec }) => {
      const { group, names, versions } = /** @type {Spec} */ (spec);
      return [
        `## ${names.kind}`,
        ...versions.flatMap(({ name, schema }) => [
          `${code(names.plural)} in ${code(`${group}/${name}`)}.`,
          fieldTable(schema.openAPIV3Schema),
        ]),
      ];
    }),
  ]);
}
