import { run } from '@ebbtide/processes';

/** As `ip -json` prints them. */
interface Link {
  addr_info?: { local?: string; address?: string; prefixlen?: number }[];
}
interface Route {
  type?: string;
  dst: string;
  gateway?: string;
  nexthops?: { gateway?: string }[];
}

/** Routes with a shorter prefix are not LANs. A VPN uses such routes to override the default route. */
const WIDEST_LAN = 16;

/** The host's own addresses, its directly attached and specifically routed networks, and its routers. */
export function hostRangesOf(links: Link[], routes: Route[]): string[] {
  const addresses = links
    .flatMap((link) => link.addr_info ?? [])
    .flatMap(({ local, address = local, prefixlen = 32 }) => [local, address && `${address}/${prefixlen}`]);
  const routed = routes.flatMap(({ type, dst, gateway, nexthops = [] }) => {
    const isNear = dst !== 'default' && (type === 'local' || Number(dst.split('/')[1] ?? 32) >= WIDEST_LAN);
    return [isNear ? dst : undefined, gateway, ...nexthops.map((hop) => hop.gateway)];
  });
  return [...new Set([...addresses, ...routed])].filter((range) => range !== undefined).sort();
}

export async function hostRanges(): Promise<string[]> {
  const show = async <T>(...args: string[]): Promise<T[]> =>
    JSON.parse(await run('ip', ['-4', '-json', ...args])) as T[];
  return hostRangesOf(
    ...(await Promise.all([show<Link>('address'), show<Route>('route', 'show', 'table', 'all')])),
  );
}
