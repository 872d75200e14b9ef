import { accessSync, constants, readFileSync, statSync } from 'node:fs';
import { isIP, isIPv4 } from 'node:net';
import { isAbsolute } from 'node:path';
import { isCidr, mayCall } from '@ebbtide/guarded-http';
import {
  DID_HINT,
  DID_PATTERN,
  DURATION_HINT,
  NAME_HINT,
  LIFETIME_HINT,
  NAME_PATTERN,
  parseDuration,
  parseLifetime,
  parseSleepAfter,
  SLEEP_AFTER_HINT,
  isQuantity,
  toUnits,
} from '@ebbtide/sdk';

/** Turns a trimmed text into a value, or throws an error that says what would be right. */
export type Parser<T> = (text: string) => T;

export interface Address {
  host: string;
  port: number;
}

function must(expected: string): never {
  throw new Error(`must be ${expected}`);
}

export const text: Parser<string> = (value) => value;
export const name: Parser<string> = (value) => (NAME_PATTERN.test(value) ? value : must(NAME_HINT));
export const did: Parser<string> = (value) => (DID_PATTERN.test(value) ? value : must(DID_HINT));
export const cidr: Parser<string> = (value) =>
  isCidr(value) ? value : must('an address range, such as 10.0.0.0/8');
export const duration: Parser<number> = (value) => parseDuration(value) ?? must(DURATION_HINT);
export const positiveDuration: Parser<number> = (value) =>
  parseDuration(value) || must(`${DURATION_HINT}, but not 0`);
export const lifetime: Parser<number> = (value) => parseLifetime(value) ?? must(LIFETIME_HINT);
/** 0 for `never`. */
export const backupInterval: Parser<number> = (value) =>
  value === 'never' || parseDuration(value) === 0
    ? 0
    : (parseLifetime(value) ?? must(`${LIFETIME_HINT}, or never`));
export const leaseDuration: Parser<number> = (value) => {
  const ms = parseDuration(value) ?? 0;
  return ms >= 2_000 && ms <= 600_000 && ms % 1_000 === 0 ? ms : must('whole seconds from 2s to 10m');
};
export const sleepAfter: Parser<number> = (value) => parseSleepAfter(value) ?? must(SLEEP_AFTER_HINT);
export const flag: Parser<boolean> = (value) => oneOf('true', 'false')(value) === 'true';
export const path: Parser<string> = (value) => (isAbsolute(value) ? value : must('an absolute path'));
export const file: Parser<string> = (value) => accessible(value, constants.R_OK, 'a file that can be read');
export const program: Parser<string> = (value) =>
  accessible(value, constants.X_OK, 'a program that can be run');

function accessible(value: string, mode: number, expected: string): string {
  try {
    accessSync(path(value), mode);
    if (!statSync(value).isDirectory()) return value;
  } catch {
    // Whatever went wrong, the advice is the same.
  }
  return must(`the absolute path of ${expected}`);
}

/** The content of the file that the value names. */
export const pem: Parser<string> = (value) => {
  const content = readFileSync(file(value), 'utf8');
  return content.includes('-----BEGIN ') ? content : must('the path of a PEM file');
};

/** For a file that is read again as it changes. */
export const pemPath: Parser<string> = (value) => pem(value) && value;

/** A mounted Secret of the type `kubernetes.io/tls`, with its CA. */
export const tlsFolder: Parser<string> = (value) => {
  try {
    for (const name of ['ca.crt', 'tls.crt', 'tls.key']) pem(`${value}/${name}`);
    return value;
  } catch {
    return must('the absolute path of a folder with the PEM files ca.crt, tls.crt and tls.key');
  }
};

export function whole(min: number, max: number): Parser<number> {
  return (value) =>
    /^\d+$/.test(value) && Number(value) >= min && Number(value) <= max
      ? Number(value)
      : must(`a whole number from ${min} to ${max}`);
}

export function bytes(min: string, max: string): Parser<number> {
  return (value) =>
    isQuantity(value) && toUnits(value) >= toUnits(min) && toUnits(value) <= toUnits(max)
      ? toUnits(value)
      : must(`a number of bytes from ${min} to ${max}, such as 256Mi`);
}

export const cores: Parser<number> = (value) =>
  /^\d+(\.\d+)?$/.test(value) && Number(value) >= 0.1 && Number(value) <= 1_000
    ? Number(value)
    : must('a number of cores from 0.1 to 1000, such as 1.5');

export const cgroupFolder: Parser<string> = (value) =>
  accessible(`${value}/cgroup.procs`, constants.R_OK, 'the folder of a cgroup') && value;

export const price: Parser<number> = (value) =>
  /^\d{1,9}(\.\d{1,9})?$/.test(value) ? Number(value) : must('a number of 0 or more, such as 1.5');

export function oneOf<const T extends string>(...choices: T[]): Parser<T> {
  return (value) => choices.find((choice) => choice === value) ?? must(`one of ${choices.join(', ')}`);
}

export function listOf<T>(item: Parser<T>): Parser<T[]> {
  return (value) => {
    const items = value.split(',').map((part) => part.trim());
    try {
      return items.filter((part) => part !== '').map(item);
    } catch (cause) {
      throw new Error(`is a comma-separated list, and each entry ${(cause as Error).message}`, { cause });
    }
  };
}

export function origin(...schemes: string[]): Parser<string> {
  return (value) => {
    const url = URL.parse(value);
    const bare = url && !url.username && !url.password && !url.search && ['', '/'].includes(url.pathname);
    return bare && url.host && schemes.includes(url.protocol.slice(0, -1))
      ? `${url.protocol}//${url.host}`
      : must(
          `a URL that starts with ${schemes.map((scheme) => `${scheme}://`).join(' or ')} and has no path or user`,
        );
  };
}

export const streamUrl: Parser<string> = (value) => {
  const url = URL.parse(value);
  return url &&
    /^(ws|http)s?:$/.test(url.protocol) &&
    url.href === url.origin + url.pathname &&
    url.href.length <= 1_000
    ? url.href
    : must('a wss, ws, https or http URL of at most 1,000 characters, with no user or query');
};

export const address: Parser<Address> = (value) => {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([a-z0-9.-]+)):(\d{1,5})$/i.exec(value) ?? [];
  const host = bracketed && isIP(bracketed) ? bracketed : plain;
  return host && Number(port) >= 1 && Number(port) <= 65_535
    ? { host, port: Number(port) }
    : must('a host and a port, such as 127.0.0.1:8443');
};

const DOMAIN = /^(?=.{1,180}$)([a-z0-9]([-a-z0-9]*[a-z0-9])?\.)*[a-z]([-a-z0-9]*[a-z0-9])?$/;

export const host: Parser<string> = (value) =>
  isIP(value) || DOMAIN.test(value)
    ? value
    : must('an IP address, or a host name in lower case of at most 180 characters');

export const domain: Parser<string> = (value) =>
  DOMAIN.test(value) ? value : must('a domain in lower case of at most 180 characters, such as example.app');

export const ipAddressAndPort: Parser<string> = (value) =>
  isIP(address(value).host) ? value : must('an IP address and a port, such as 192.0.2.53:53');

export const httpsUrl: Parser<string> = (value) =>
  URL.parse(value)?.protocol === 'https:' ? value : must('a URL that starts with https://');

export const email: Parser<string> = (value) =>
  /^[^\s@,]+@[^\s@,]+$/.test(value) ? value : must('an email address');

export const domainAddress: Parser<Address> = (value) =>
  DOMAIN.test(value.replace(/:\d+$/, '')) && value.includes(':')
    ? address(value)
    : must('a domain in lower case of at most 180 characters and a port, such as apps.example.com:8080');

export const portRange: Parser<{ first: number; last: number }> = (value) => {
  const [first = 0, last = 0] = /^(\d{1,5})-(\d{1,5})$/.exec(value)?.slice(1).map(Number) ?? [];
  return first >= 1 && first <= last && last <= 65_535
    ? { first, last }
    : must('a range of ports, such as 20000-20999');
};

/** Kubernetes refuses loopback and link-local endpoints, and the rest of 10/8 is used for Services, nodes and pods. */
export const endpointAddress: Parser<string> = (value) =>
  isIPv4(value) &&
  mayCall(value, ['10.126.0.0/16', '100.64.0.0/10', '172.16.0.0/12', '192.168.0.0/16', '198.18.0.0/15'])
    ? value
    : must(
        'an IPv4 address that is public or in 10.126.0.0/16, 100.64.0.0/10, 172.16.0.0/12, 192.168.0.0/16 or 198.18.0.0/15',
      );
