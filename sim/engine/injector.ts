type Class = new (...parts: unknown[]) => any;
type Provider = Class | { provide: unknown; inject?: unknown[]; useFactory?(...parts: unknown[]): unknown };

/** Builds a Nest module's parts from their own decorators, without Nest's servers. Returns all of them. */
export async function assemble(module: object, given: Map<unknown, unknown>): Promise<any[]> {
  const providers = new Map(
    providersOf(module).map((each) => ['provide' in each ? each.provide : each, each]),
  );
  const made = new Map(given);
  const make = async (token: unknown): Promise<unknown> => {
    if (made.has(token)) return made.get(token);
    const provider = providers.get(token);
    if (!provider) throw new Error(`Nothing provides ${(token as Class).name}.`);
    const needs =
      'provide' in provider ? provider.inject : Reflect.getMetadata('design:paramtypes', provider);
    const parts = [];
    for (const need of needs ?? []) parts.push(await make(need));
    made.set(token, 'provide' in provider ? await provider.useFactory?.(...parts) : new provider(...parts));
    return made.get(token);
  };
  for (const token of providers.keys()) await make(token);
  return [...new Set(made.values())].filter(Boolean);
}

function providersOf(module: object): Provider[] {
  const listed = (key: string): any[] => Reflect.getMetadata(key, module) ?? [];
  return [...listed('imports').flatMap(providersOf), ...listed('providers'), ...listed('controllers')];
}
