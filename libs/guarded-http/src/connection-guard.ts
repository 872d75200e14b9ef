import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import { mayCall } from './address-policy';

// A connection to an untrusted URL needs both checks, because Node does not look up a host that is an address.

/** Throws if the URL's host is an IP address that may not be called. */
export function checkLiteralAddress(url: URL, allowedRanges: readonly string[]): void {
  const literal = url.hostname.replace(/^\[|\]$/g, '');
  if (isIP(literal) && !mayCall(literal, allowedRanges)) throw refusal(literal);
}

/** A `lookup` for a socket. It yields only the addresses that may be called. */
export function guardedLookup(allowedRanges: readonly string[]): LookupFunction {
  return (hostname, options, callback) => {
    lookup(hostname, { ...options, all: true }, (error, found) => {
      if (error) return callback(error, '');
      const allowed = found.filter(({ address }) => mayCall(address, allowedRanges));
      if (!allowed[0]) return callback(refusal(found[0]?.address ?? hostname), '');
      if (options.all) callback(null, allowed);
      else callback(null, allowed[0].address, allowed[0].family);
    });
  };
}

function refusal(address: string): Error {
  return new Error(`${address} is not a public address, and is in no allowed range`);
}
