${headers}

${nativeFunctions_declarations}
