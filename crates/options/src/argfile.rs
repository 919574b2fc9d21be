//! The two ways in which text becomes arguments: argument files, and the option variables.

/// Splits an `@argfile` by the rules of the `java` manual page.
///
/// Outside quotes, white space separates arguments and `#` starts a comment. Inside them a backslash escapes, and at the
/// end of a line joins the next one without its indentation. An unescaped line break ends an open quote.
pub fn split_file(text: &[u8]) -> Vec<Vec<u8>> {
    let mut arguments = Vec::new();
    let mut current: Option<Vec<u8>> = None;
    let mut quote = None;
    // Some editors start a UTF-8 file with a byte order mark, which is never meant as part of an argument.
    let mut bytes = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).iter().copied().peekable();
    let is_break = |byte: u8| matches!(byte, b'\n' | b'\r');
    while let Some(byte) = bytes.next() {
        match byte {
            _ if is_break(byte) || (quote.is_none() && byte.is_ascii_whitespace()) => {
                quote = None;
                arguments.extend(current.take());
            }
            b'#' if quote.is_none() => {
                current = None;
                while bytes.next_if(|&next| !is_break(next)).is_some() {}
            }
            b'"' | b'\'' if quote.is_none() || quote == Some(byte) => {
                quote = quote.xor(Some(byte));
                current.get_or_insert_default();
            }
            b'\\' if quote.is_some() => match bytes.next() {
                Some(b'\n' | b'\r') | None => while bytes.next_if(u8::is_ascii_whitespace).is_some() {},
                Some(escaped) => current.get_or_insert_default().push(match escaped {
                    b'n' => b'\n',
                    b'r' => b'\r',
                    b't' => b'\t',
                    b'f' => 0x0c,
                    other => other,
                }),
            },
            _ => current.get_or_insert_default().push(byte),
        }
    }
    arguments.extend(current);
    arguments
}

/// Splits an option variable or a VM options file at white space outside quotes. None if a quote is left open.
pub fn split_variable(text: &str) -> Option<Vec<String>> {
    let mut arguments = Vec::new();
    let mut current: Option<String> = None;
    let mut quote = None;
    for character in text.chars() {
        match character {
            _ if quote.is_none() && character.is_ascii_whitespace() => arguments.extend(current.take()),
            '"' | '\'' if quote.is_none() || quote == Some(character) => {
                quote = quote.xor(Some(character));
                current.get_or_insert_default();
            }
            _ => current.get_or_insert_default().push(character),
        }
    }
    arguments.extend(current);
    quote.is_none().then_some(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(text: &str) -> Vec<String> {
        split_file(text.as_bytes()).into_iter().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
    }

    #[test]
    fn files_have_comments_quotes_escapes_and_continuations() {
        let text = "# c\n-Da=\"two words\\ttabbed\"  # d\n-Db='joined \\\n   line' \"\" c:\\dir \"it's\" 'open\nnext";
        let expected = ["-Da=two words\ttabbed", "-Db=joined line", "", "c:\\dir", "it's", "open", "next"];
        assert_eq!(file(text), expected);
        assert_eq!(file(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), expected);
    }

    #[test]
    fn variables_have_only_quotes() {
        assert_eq!(split_variable(" -Da=\"x y\"z\t'#\\' ").unwrap(), ["-Da=x yz", "#\\"]);
        assert_eq!(split_variable("-Da='x"), None);
    }
}
