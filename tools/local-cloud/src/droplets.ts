export const REGION = 'fra1';

export interface DropletSize {
  slug: string;
  vcpus: number;
  /** In MiB. */
  memory: number;
  /** In GiB. */
  disk: number;
  price_hourly: number;
  available?: boolean;
  regions?: string[];
  gpu_info?: object;
}

export interface Droplet {
  id: number;
  name: string;
  status: 'new' | 'active' | 'off';
  size: DropletSize;
  tags: string[];
  userData: string;
  address?: string;
  /** While a droplet is locked, it can't be deleted. */
  locked?: boolean;
  /** Leaves it out of lists, as a list that lags does. */
  unlisted?: boolean;
}

/** Made-up prices, in no order. */
export const SIZES: DropletSize[] = [
  { slug: 's-4vcpu-8gb', vcpus: 4, memory: 8_192, disk: 160, price_hourly: 0.08 },
  { slug: 'c-2', vcpus: 2, memory: 4_096, disk: 25, price_hourly: 0.06 },
  { slug: 's-2vcpu-4gb', vcpus: 2, memory: 4_096, disk: 80, price_hourly: 0.04 },
  { slug: 's-1vcpu-1gb', vcpus: 1, memory: 1_024, disk: 25, price_hourly: 0.0100000007 },
];

export function sizeJson(size: DropletSize): object {
  const defaults = { available: true, regions: [REGION], transfer: 1, description: 'Basic' };
  return { ...defaults, price_monthly: size.price_hourly * 672, ...size };
}

export function dropletJson({ id, name, status, size, tags, address, locked = false }: Droplet): object {
  return {
    ...{ id, name, status, tags, locked, created_at: '2026-01-01T00:00:00Z' },
    ...{
      size: sizeJson(size),
      size_slug: size.slug,
      vcpus: size.vcpus,
      memory: size.memory,
      disk: size.disk,
    },
    ...{ features: [], backup_ids: [], snapshot_ids: [], volume_ids: [], next_backup_window: null },
    image: { id: 1, distribution: 'Ubuntu' },
    region: { slug: REGION, name: 'Frankfurt 1', available: true, features: [], sizes: [] },
    networks: { v4: address === undefined ? [] : [{ ip_address: address, type: 'private' }], v6: [] },
  };
}
