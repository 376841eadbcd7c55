# The reader of yyjson, compiled into this module from the source in its Python package.

cdef extern from *:
    """
    #define yyjson_api static __attribute__((unused))
    #define YYJSON_DISABLE_WRITER 1
    #define YYJSON_DISABLE_UTILS 1
    #define YYJSON_DISABLE_FAST_FP_CONV 1
    #include "yyjson.c"
    #undef likely
    #undef unlikely
    """
    ctypedef struct yyjson_val:
        pass

    ctypedef struct yyjson_doc:
        yyjson_val* root
        size_t dat_read

    ctypedef struct yyjson_read_err:
        unsigned int code
        const char* msg
        size_t pos

    enum:
        YYJSON_PADDING_SIZE
        YYJSON_TYPE_RAW, YYJSON_TYPE_NULL, YYJSON_TYPE_BOOL, YYJSON_TYPE_STR
        YYJSON_TYPE_ARR, YYJSON_TYPE_OBJ, YYJSON_SUBTYPE_NOESC

    const unsigned int YYJSON_READ_INSITU, YYJSON_READ_STOP_WHEN_DONE
    const unsigned int YYJSON_READ_NUMBER_AS_RAW, YYJSON_READ_ALLOW_INF_AND_NAN
    const unsigned int YYJSON_READ_ERROR_UNEXPECTED_END, YYJSON_READ_ERROR_MEMORY_ALLOCATION

    yyjson_doc* yyjson_read_opts(char*, size_t, unsigned int, void*, yyjson_read_err*)
    void yyjson_doc_free(yyjson_doc*)
    int json_type "unsafe_yyjson_get_type"(yyjson_val*)
    int json_subtype "unsafe_yyjson_get_subtype"(yyjson_val*)
    bint json_bool "unsafe_yyjson_get_bool"(yyjson_val*)
    size_t json_length "unsafe_yyjson_get_len"(yyjson_val*)
    const char* json_string "unsafe_yyjson_get_str"(yyjson_val*)
    yyjson_val* json_first "unsafe_yyjson_get_first"(yyjson_val*)
    yyjson_val* json_next "unsafe_yyjson_get_next"(yyjson_val*)


cdef inline Text json_text(yyjson_val* value) noexcept:
    """Returns a string's characters, or a number as it is written."""
    return Text(json_string(value), json_length(value))


cdef yyjson_doc* read_value(char* start, Py_ssize_t size, yyjson_read_err* error) except? NULL:
    """Parses the first value in place. The text must be followed by padding of zeros."""
    cdef unsigned int flags = (
        YYJSON_READ_INSITU | YYJSON_READ_STOP_WHEN_DONE
        | YYJSON_READ_NUMBER_AS_RAW | YYJSON_READ_ALLOW_INF_AND_NAN
    )
    cdef yyjson_doc* document = yyjson_read_opts(start, size, flags, NULL, error)
    if document is NULL and error.code == YYJSON_READ_ERROR_MEMORY_ALLOCATION:
        raise MemoryError
    return document


def end_of_first_value(bytes text not None):
    """Returns the offset after the first JSON value, or None if the text has no whole one."""
    cdef bytearray padded = bytearray(text + bytes(YYJSON_PADDING_SIZE))
    cdef yyjson_read_err error
    cdef yyjson_doc* document = read_value(padded, len(text), &error)
    end = None if document is NULL else document.dat_read
    yyjson_doc_free(document)
    return end
