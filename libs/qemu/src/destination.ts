import { isIPv4 } from 'node:net';

export interface Destination {
  /** An IPv4 address or range. */
  range: string;
  /** A TCP and UDP port, or a range of ports. If it is absent, the destination covers all traffic. */
  ports?: string;
}

const NUMBER = String.raw`(0|[1-9]\d{0,4})`;
const SHAPE = new RegExp(String.raw`^(([\d.]+)(?:/${NUMBER})?)(?::(${NUMBER}(?:-${NUMBER})?))?$`);

/** Reads `192.168.1.5`, `192.168.1.0/24`, or either with `:443` or `:8000-8100`. */
export function parseDestination(text: string): Destination | undefined {
  const [, range = '', address = '', prefix = '32', ports, first = '1', last = first] =
    SHAPE.exec(text) ?? [];
  const fits =
    Number(prefix) <= 32 && Number(first) >= 1 && Number(first) <= Number(last) && Number(last) <= 65_535;
  return isIPv4(address) && fits ? { range, ports } : undefined;
}
