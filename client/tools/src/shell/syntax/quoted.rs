//! String literals, with Ruby's escapes.

/// The length of the literal that `text` opens with, quotes included, if it closes.
pub fn length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut index = 1;
    while *bytes.get(index)? != bytes[0] {
        index += if bytes[index] == b'\\' { 2 } else { 1 };
    }
    Some(index + 1)
}

/// The bytes that a whole literal stands for, or what is wrong with it.
pub fn decode(literal: &str) -> Result<Vec<u8>, String> {
    let mut rest = &literal.as_bytes()[1..literal.len() - 1];
    let is_double = match literal.as_bytes()[0] {
        b'`' => return Err("Backticks are not quotes, and they run nothing here. Use '.".into()),
        quote => quote == b'"',
    };
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            b'\\' if is_double => escape(&mut rest, &mut bytes)?,
            b'\\' if matches!(rest, [b'\\' | b'\'', ..]) => bytes.extend(rest.split_off_first()),
            b'#' if is_double && interpolates(rest) => {
                return Err("Interpolation is not supported. For a plain #, write \\#.".into());
            }
            _ => bytes.push(byte),
        }
    }
    Ok(bytes)
}

/// Whether Ruby would substitute something for a `#` that this text follows.
fn interpolates(text: &[u8]) -> bool {
    match text {
        [b'{', ..] => true,
        [b'$', next, ..] => next.is_ascii_alphanumeric() || b"_~*$?!@/;,.=:<>&+".contains(next),
        [b'@', b'@', next, ..] | [b'@', next, ..] => next.is_ascii_alphabetic() || *next == b'_',
        _ => false,
    }
}

/// Decodes what follows a backslash in double quotes.
fn escape(rest: &mut &[u8], bytes: &mut Vec<u8>) -> Result<(), String> {
    if let Some(octal) = digits(rest, 8, 1, 3) {
        bytes.push(octal as u8);
        return Ok(());
    }
    let Some(&letter) = rest.split_off_first() else { return Ok(()) };
    bytes.push(match letter {
        b'a' => 0x07,
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 0x0b,
        b'f' => 0x0c,
        b'r' => b'\r',
        b'e' => 0x1b,
        b's' => b' ',
        b'x' => digits(rest, 16, 1, 2).ok_or("\\x needs one or two hexadecimal digits.")? as u8,
        b'u' => {
            let character =
                code_point(rest).ok_or("\\u needs a code point: \\u00E9 or \\u{E9}.")?;
            bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
            return Ok(());
        }
        b'c' | b'C' | b'M' => return Err("Control and meta escapes are not supported.".into()),
        b'\n' => return Ok(()),
        other => other,
    });
    Ok(())
}

fn code_point(rest: &mut &[u8]) -> Option<char> {
    let Some(braced) = rest.strip_prefix(b"{") else {
        return char::from_u32(digits(rest, 16, 4, 4)?);
    };
    *rest = braced;
    let number = digits(rest, 16, 1, 6)?;
    *rest = rest.strip_prefix(b"}")?;
    char::from_u32(number)
}

/// Takes a number of `least` to `most` digits off the front of `rest`.
fn digits(rest: &mut &[u8], radix: u32, least: usize, most: usize) -> Option<u32> {
    let values = rest.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (count, number) =
        values.fold((0, 0), |(count, sum), digit| (count + 1, sum * radix + digit));
    (count >= least).then(|| {
        *rest = &rest[count..];
        number
    })
}
