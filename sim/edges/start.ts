import type { ServiceDefinition, ServiceSettings } from '@ebbtide/service';

export type Definition = ServiceDefinition<ServiceSettings>;

/** What each service's `main.ts` asked to be started. */
export const definitions: Definition[] = [];

export function startService(definition: Definition): void {
  definitions.push(definition);
}
