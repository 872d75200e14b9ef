import ts from 'typescript';

/** Converts TypeScript types to JSON Schemas. Each of the project's named types is written once, and used by `$ref`. */
export class Schemas {
  /** @type {Record<string, object>} */
  named = {};

  /** @param {ts.TypeChecker} checker */
  constructor(checker) {
    this.checker = checker;
  }

  /**
   * @param {ts.SourceFile} file
   * @param {string} name
   */
  ofExport(file, name) {
    const { checker } = this;
    const exports = checker.getExportsOfModule(/** @type {ts.Symbol} */ (checker.getSymbolAtLocation(file)));
    return this.of(
      checker.getDeclaredTypeOfSymbol(/** @type {ts.Symbol} */ (exports.find((each) => each.name === name))),
    );
  }

  /** @param {ts.Symbol} field */
  ofField(field) {
    const description = ts.displayPartsToString(field.getDocumentationComment(this.checker)) || undefined;
    return { ...this.of(this.checker.getTypeOfSymbol(field)), description };
  }

  /**
   * @param {ts.Type} type
   * @returns {object}
   */
  of(type) {
    const { checker } = this;
    if (type.isUnion())
      return this.ofUnion(type.types.filter(({ flags }) => !(flags & ts.TypeFlags.Undefined)));
    if (type.isLiteral()) return { const: type.value };
    if (type.flags & ts.TypeFlags.StringLike) return { type: 'string' };
    if (type.flags & ts.TypeFlags.NumberLike) return { type: 'number' };
    if (type.flags & ts.TypeFlags.BooleanLike) return { type: 'boolean' };
    if (type.flags & ts.TypeFlags.Null) return { type: 'null' };
    if (type.flags & ts.TypeFlags.NonPrimitive) return { type: 'object' };
    if (!(type.flags & ts.TypeFlags.StructuredType)) return {};
    if (checker.isArrayType(type))
      return { type: 'array', items: this.of(/** @type {ts.Type} */ (type.getNumberIndexType())) };
    const symbol = type.aliasSymbol ?? type.getSymbol();
    const isOurs = symbol?.declarations?.every(
      (node) => !node.getSourceFile().fileName.includes('node_modules'),
    );
    if (!symbol || !isOurs || symbol.name.startsWith('__')) return this.ofObject(type);
    if (!(symbol.name in this.named)) {
      this.named[symbol.name] = {};
      this.named[symbol.name] = this.ofObject(type);
    }
    return { $ref: `#/components/schemas/${symbol.name}` };
  }

  /** @param {ts.Type[]} types */
  ofUnion(types) {
    // The checker's order of union members depends on which file it read first, so they are sorted.
    const texts = types
      .filter((type) => type.isStringLiteral())
      .map(({ value }) => value)
      .sort();
    const others = types
      .filter((type) => !type.isStringLiteral())
      .map((type) => JSON.stringify(this.of(type)));
    const choices = [
      ...(texts.length > 0 ? [{ enum: texts }] : []),
      ...[...new Set(others)].sort().map((text) => JSON.parse(text)),
    ];
    return choices.length === 1 ? choices[0] : { anyOf: choices };
  }

  /** @param {ts.Type} type */
  ofObject(type) {
    const fields = type.getProperties().toSorted((a, b) => (a.name < b.name ? -1 : 1));
    const required = fields.filter(({ flags }) => !(flags & ts.SymbolFlags.Optional)).map(({ name }) => name);
    const values = type.getStringIndexType();
    return {
      type: 'object',
      properties:
        fields.length > 0
          ? Object.fromEntries(fields.map((field) => [field.name, this.ofField(field)]))
          : undefined,
      required: required.length > 0 ? required : undefined,
      additionalProperties: values && this.of(values),
    };
  }
}
