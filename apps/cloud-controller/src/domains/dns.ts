import { BADNAME, NODATA, NOTFOUND, Resolver } from 'node:dns/promises';

const ABSENT: unknown[] = [NODATA, NOTFOUND, BADNAME];

/**
 * A name's TXT records, or undefined if the DNS gave no answer. Without `servers`, the host's are asked. Each look-up has
 * its own resolver, so that no answer comes from its cache.
 */
export async function lookUpTxt(name: string, servers: readonly string[]): Promise<string[] | undefined> {
  const resolver = new Resolver({ timeout: 2_000, tries: 2 });
  if (servers.length > 0) resolver.setServers(servers);
  try {
    return (await resolver.resolveTxt(name)).map((chunks) => chunks.join('').trim());
  } catch (error) {
    return ABSENT.includes((error as NodeJS.ErrnoException).code) ? [] : undefined;
  }
}
