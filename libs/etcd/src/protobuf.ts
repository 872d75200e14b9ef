import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';

/** A field of a protobuf message. The messages of etcd and Kubernetes that we read have only integers and bytes. */
export interface Field {
  number: number;
  value: bigint | Buffer;
  /** The whole field, as it was sent. */
  encoded: Buffer;
}

/** Parses without a schema, so that unknown fields can be forwarded unchanged. Nothing is copied. */
export function fieldsOf(message: Buffer): Field[] {
  const fields: Field[] = [];
  for (const reader = new BinaryReader(message); reader.pos < reader.len;) {
    const start = reader.pos;
    const [number, type] = tagOf(reader);
    const value = type === WireType.Varint ? BigInt(reader.int64()) : (reader.bytes() as Buffer);
    fields.push({ number, value, encoded: message.subarray(start, reader.pos) });
  }
  return fields;
}

/** The string or message at a path of field numbers. Undefined if it is absent or the message is malformed. */
export function fieldAt(message: Buffer | undefined, ...path: number[]): Buffer | undefined {
  try {
    return path.reduce((outer, number) => outer && firstField(outer, number), message);
  } catch {
    return undefined;
  }
}

/** An API server stores a four-byte magic number and then a protobuf envelope, whose second field is the object. */
export const kubeObjectIn = (value: Buffer): Buffer | undefined => fieldAt(value.subarray(4), 2);

/** Does not use `fieldsOf`, because an uploaded backup can hold a message with a million fields. */
function firstField(message: Buffer, wanted: number): Buffer | undefined {
  for (const reader = new BinaryReader(message); reader.pos < reader.len;) {
    const [number, type] = tagOf(reader);
    const [start, length] = [reader.pos, reader.uint32()];
    if (type === WireType.Varint) continue;
    // `uint32` drops the high bits of a longer integer, so a length of more than four bytes is refused.
    if (reader.pos - start > 4 || (reader.pos += length) > reader.len) return undefined;
    if (number === wanted) return message.subarray(reader.pos - length, reader.pos);
  }
  return undefined;
}

function tagOf(reader: BinaryReader): [number, WireType] {
  const tag = reader.tag();
  if (tag[1] === WireType.Varint || tag[1] === WireType.LengthDelimited) return tag;
  throw new Error(`A message has a field of wire type ${tag[1]}.`);
}

/** The value of an integer field, or 0 if it is absent. */
export function integerIn(fields: Field[], number: number): bigint {
  const value = fields.findLast((field) => field.number === number)?.value;
  return typeof value === 'bigint' ? value : 0n;
}

/** The value of a bytes field, which is empty if it is absent. */
export function bytesIn(fields: Field[], number: number): Buffer {
  const value = fields.findLast((field) => field.number === number)?.value;
  return Buffer.isBuffer(value) ? value : Buffer.alloc(0);
}

/** The encoded fields, except those with these numbers. */
export function without(fields: Field[], ...numbers: number[]): Buffer[] {
  return fields.filter(({ number }) => !numbers.includes(number)).map(({ encoded }) => encoded);
}

export function encodeField(number: number, value: bigint | Buffer): Buffer {
  const writer = new BinaryWriter();
  if (typeof value === 'bigint') writer.tag(number, WireType.Varint).int64(value);
  else writer.tag(number, WireType.LengthDelimited).bytes(value);
  return Buffer.from(writer.finish());
}
