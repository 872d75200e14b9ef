import { join } from 'node:path';
import ts from 'typescript';
import { ROOT } from '../checkout.js';
import { loadSources, read } from '../docs/sources.js';
import { addCommand } from './cli.js';
import { demand } from './facts.js';
import { addRoutes } from './http.js';
import { addSchema } from './schemas.js';
import { addExports } from './sdk.js';

/** @returns {Promise<import('./facts.js').Surface>} */
export async function currentSurface() {
  const sources = await loadSources();
  /** @type {import('./facts.js').Surface} */
  const surface = { offers: {}, demands: {} };

  addCommand(surface, sources.createProgram(), 'command ebb');
  addRoutes(surface, JSON.parse(read('docs/openapi.json')));
  addSchema(surface, 'chart values', sources.valuesSchema(), { isWritten: true, isRead: false });

  for (const { spec } of sources.customResourceDefinitions()) {
    const { group, names, versions } = /** @type {import('../docs/resources.js').Spec} */ (spec);
    for (const { name, schema } of versions) {
      const place = `resource ${names.plural}.${group}/${name}`;
      addSchema(surface, place, schema.openAPIV3Schema, { isWritten: true, isRead: true });
      surface.offers[place] = names.kind;
    }
  }

  for (const [subject, { request, reply }] of Object.entries(sources.COMMANDS))
    surface.offers[`subject ${subject}`] = `${request.name} for ${reply.name}`;
  for (const [subject, { name }] of Object.entries(sources.EVENTS))
    surface.offers[`subject ${subject}`] = name;

  for (const { services, settings } of sources.SECTIONS) {
    for (const { variable, fallback } of Object.values(settings)) {
      surface.offers[`setting ${variable}`] = '';
      if (fallback) surface.offers[`setting ${variable} by default`] = fallback.shown;
      for (const service of services) {
        surface.offers[`settings of ${service}`] = '';
        if (!fallback) demand(surface, `settings of ${service}`, `needs ${variable}`);
      }
    }
  }

  const { options } = ts.convertCompilerOptionsFromJson(
    JSON.parse(read('tsconfig.base.json')).compilerOptions,
    ROOT,
  );
  const requests = Object.values(sources.COMMANDS).map(({ request }) => request.name);
  addExports(surface, join(ROOT, 'libs/sdk/src/index.ts'), options, requests);
  return surface;
}
