import ts from 'typescript';
import { demand } from './facts.js';

/** @import { Surface } from './facts.js' */

/**
 * Every export of a module, with its members, parameters and types.
 *
 * @param {Surface} surface
 * @param {string} entry
 * @param {ts.CompilerOptions} options
 * @param {string[]} requests the types that clients construct. In these and in any `…Options`, a new required field is a break
 */
export function addExports(surface, entry, options, requests) {
  const program = ts.createProgram([entry], options);
  const checker = program.getTypeChecker();
  const source = program.getSourceFile(entry);
  const module = source && checker.getSymbolAtLocation(source);
  if (!module) throw new Error(`${entry} exports nothing.`);

  /** @type {(place: string, type: ts.Type) => void} */
  function addType(place, type) {
    surface.offers[place] = '';
    const [signature] = type.getCallSignatures();
    if (signature) return addSignature(place, signature);
    const others = [];
    for (const each of type.isUnion() ? type.types : [type]) {
      if (isAnonymous(each) && each.getProperties().length > 0) addMembers(place, each);
      // Each string literal is recorded separately, so that adding one to a union is not a break.
      else if (each.isStringLiteral()) surface.offers[`${place} may be ${textOf(each)}`] = '';
      else if (!(each.flags & ts.TypeFlags.Undefined)) others.push(textOf(each));
    }
    surface.offers[place] = others.sort().join(' | ');
  }

  /** @type {(place: string, signature: ts.Signature) => void} */
  function addSignature(place, signature) {
    for (const [index, parameter] of signature.parameters.entries()) {
      addType(`${place}(${index + 1})`, checker.getTypeOfSymbol(parameter));
      const { valueDeclaration: at } = parameter;
      if (at && ts.isParameter(at) && !at.dotDotDotToken && !checker.isOptionalParameter(at))
        demand(surface, place, `needs parameter ${index + 1}`);
    }
    surface.offers[`${place} returns`] = textOf(signature.getReturnType());
  }

  /** @type {(place: string, type: ts.Type, isWritten?: boolean) => void} */
  function addMembers(place, type, isWritten = place.includes('(')) {
    for (const member of type.getProperties().filter(isOurPublic)) {
      addType(`${place}.${member.name}`, checker.getTypeOfSymbol(member));
      if (member.flags & (ts.SymbolFlags.Optional | ts.SymbolFlags.Method)) continue;
      if (isWritten) demand(surface, place, `needs ${member.name}`);
      else surface.offers[`${place}.${member.name} is always there`] = '';
    }
  }

  /** @param {ts.Type} type */
  function textOf(type) {
    return checker.typeToString(type, undefined, ts.TypeFormatFlags.NoTruncation);
  }

  for (const symbol of checker.getExportsOfModule(module)) {
    const place = `sdk ${symbol.name}`;
    surface.offers[place] = '';
    if (symbol.flags & (ts.SymbolFlags.Class | ts.SymbolFlags.Interface)) {
      const isWritten = requests.includes(symbol.name) || symbol.name.endsWith('Options');
      addMembers(place, checker.getDeclaredTypeOfSymbol(symbol), isWritten);
      const statics = checker.getTypeOfSymbol(symbol);
      addMembers(`${place} static`, statics);
      const [made] = statics.getConstructSignatures();
      if (made && made.parameters.length > 0 && isPublic(made.declaration)) addSignature(place, made);
    } else if (symbol.flags & ts.SymbolFlags.Function) addType(place, checker.getTypeOfSymbol(symbol));
    else if (symbol.flags & ts.SymbolFlags.TypeAlias) addType(place, checker.getDeclaredTypeOfSymbol(symbol));
  }
}

/** @param {ts.Type} type */
function isAnonymous(type) {
  return !type.aliasSymbol && ['__type', '__object'].includes(type.symbol?.name);
}

/** @param {ts.Symbol} member */
function isOurPublic({ name, declarations: [at] = [] }) {
  return (
    name !== 'prototype' && !name.startsWith('#') && !at?.getSourceFile().isDeclarationFile && isPublic(at)
  );
}

/** @param {ts.Declaration | undefined} at */
function isPublic(at) {
  return !at || !(ts.getCombinedModifierFlags(at) & ts.ModifierFlags.NonPublicAccessibilityModifier);
}
