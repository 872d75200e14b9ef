import { parsePayload, type PayloadClass } from '@ebbtide/sdk';
import type { PipeTransform } from '@nestjs/common';

/** Names its class outright. A pipe that relied on emitted type metadata could be switched off by a build. */
export function validated<T extends object>(type: PayloadClass<T>, ifAbsent?: T): PipeTransform<unknown, T> {
  return { transform: (value = ifAbsent) => parsePayload(type, value) };
}
