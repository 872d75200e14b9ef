const WIRE = { varint: 0, bytes: 2 };

/** The string or message at a path of field numbers, if the message has it and can be read. */
export function fieldAt(message: Buffer | undefined, ...path: number[]): Buffer | undefined {
  return path.reduce((outer, number) => outer && fieldOf(outer, number), message);
}

function fieldOf(message: Buffer, wanted: number): Buffer | undefined {
  let offset = 0;
  const varint = (): number => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = message[offset++] ?? 0;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };
  while (offset < message.length) {
    const tag = varint();
    const value = varint();
    if (tag % 8 === WIRE.varint) continue;
    // Kubernetes uses no other wire type in what we read.
    if (tag % 8 !== WIRE.bytes) return undefined;
    if (!(offset + value <= message.length)) return undefined;
    if (Math.floor(tag / 8) === wanted) return message.subarray(offset, offset + value);
    offset += value;
  }
  return undefined;
}
