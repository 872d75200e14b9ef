import { parsePayload, type PayloadClass } from '@ebbtide/sdk';
import type { PipeTransform } from '@nestjs/common';

/** Takes the class as an argument, because a build that omits decorator metadata would otherwise disable validation. */
export function validated<T extends object>(type: PayloadClass<T>, ifAbsent?: T): PipeTransform<unknown, T> {
  return { transform: (value = ifAbsent) => parsePayload(type, value) };
}
