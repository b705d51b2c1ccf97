"""Writes pprof files, field by field, so that a test can make any that other programs might."""


def varint(number):
    number, out = number % 2**64, bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(out + bytes([number]))


def field(key, value):
    """A number, bytes, or a list of numbers to pack."""
    if isinstance(value, int):
        return varint(key << 3) + varint(value)
    value = b"".join(map(varint, value)) if isinstance(value, list) else value
    return varint(key << 3 | 2) + varint(len(value)) + value


def message(*values):
    """Its fields count from 1."""
    return b"".join(field(key, value) for key, value in enumerate(values, 1) if value)


class Profile:
    """TYPES are like `cpu/nanoseconds`. IDs go up by ID_STEP."""

    def __init__(self, *types, id_step=1):
        self._strings, self._fields, self._ids, self._step = {"": 0}, [], {3: 0, 4: 0, 5: 0}, id_step
        for kind in types:
            self.add(1, message(*map(self.text, kind.split("/"))))

    def text(self, text):
        return self._strings.setdefault(text, len(self._strings))

    def add(self, key, value):
        self._fields.append(field(key, value))

    def _entry(self, key, *values, more=b""):
        self._ids[key] += self._step
        self.add(key, message(self._ids[key], *values) + more)
        return self._ids[key]

    def mapping(self, path, start=0x1000, offset=0):
        return self._entry(3, start, start + 0x1000000, offset, self.text(path))

    def function(self, name, file="", start_line=0):
        return self._entry(5, self.text(name), 0, self.text(file), start_line)

    def location(self, *lines, mapping=0, address=0):
        """LINES are (function, number), innermost first."""
        return self._entry(4, mapping, address, more=b"".join(field(4, message(*line)) for line in lines))

    def frame(self, name):
        return self.location((self.function(name), 0))

    def _label(self, value):
        if isinstance(value, tuple):
            return [0, value[0], self.text(value[1])]
        return [0, value] if isinstance(value, int) else [self.text(value)]

    def sample(self, locations, values, packed=True, **labels):
        """A label is text, a number, a number with its unit, or a list of those."""
        lists = enumerate([list(locations), list(values)], 1)
        fields = [field(key, part) for key, numbers in lists for part in ([numbers] if packed else numbers)]
        for key, given in labels.items():
            for value in given if isinstance(given, list) else [given]:
                fields.append(field(3, message(self.text(key), *self._label(value))))
        self.add(2, b"".join(fields))

    def encode(self):
        return b"".join(self._fields + [field(6, text.encode()) for text in self._strings])
