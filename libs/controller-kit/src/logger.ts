/** The part of a structured logger that the kit uses. */
export interface Logger {
  warn(fields: object, message: string): void;
}
