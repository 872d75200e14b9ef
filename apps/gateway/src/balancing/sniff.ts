export interface Destination {
  protocol: 'http' | 'tls';
  /** In lower case, with no port. Empty if the client named none. */
  host: string;
}

/** The size limit of a TLS ClientHello, or of an HTTP request's headers. */
export const MAX_GREETING_BYTES = 32 * 1_024;

const TLS_HANDSHAKE = 22;
const MAX_RECORDS = 32;

/** Finds the protocol and host name in a connection's first bytes. Returns undefined if more bytes are needed. */
export function sniff(bytes: Buffer): Destination | undefined {
  if (bytes[0] === TLS_HANDSHAKE) {
    const hello = firstHandshake(bytes);
    return hello && { protocol: 'tls', host: normalizeHost(serverNameIn(hello)) };
  }
  const text = bytes.toString('latin1');
  const end = text.search(/\n\r?\n/);
  if (end < 0) return undefined;
  const hosts = [...text.slice(0, end).matchAll(/\nhost:([^\n]*)/gi)];
  return {
    protocol: 'http',
    host: hosts.length === 1 ? normalizeHost(hosts[0]?.[1]?.trim().replace(/:\d*$/, '')) : '',
  };
}

function normalizeHost(host = ''): string {
  return /^[-\w.]{1,254}$/.test(host) ? host.toLowerCase().replace(/\.$/, '') : '';
}

/** A ClientHello may span several TLS records. The `read-tls-client-hello` package is not used because it refuses that. */
function firstHandshake(bytes: Buffer): Buffer | undefined {
  const parts: Buffer[] = [];
  for (let at = 0; at + 5 <= bytes.length && parts.length < MAX_RECORDS;)
    parts.push(bytes.subarray(at + 5, (at += 5 + bytes.readUInt16BE(at + 3))));
  const message = Buffer.concat(parts);
  const end = message.length < 4 ? Infinity : 4 + message.readUIntBE(1, 3);
  return message.length < end ? undefined : message.subarray(4, end);
}

function serverNameIn(hello: Buffer): string | undefined {
  try {
    // After the version and the random come the session id, the cipher suites and the compression methods.
    let at = [1, 2, 1].reduce((start, size) => start + size + hello.readUIntBE(start, size), 34) + 2;
    while (hello.readUInt16BE(at) !== 0) at += 4 + hello.readUInt16BE(at + 2);
    return hello.toString('latin1', at + 9, at + 9 + hello.readUInt16BE(at + 7));
  } catch {
    // The ClientHello has no server_name extension.
    return undefined;
  }
}
