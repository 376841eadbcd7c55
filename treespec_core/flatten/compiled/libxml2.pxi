# The functions of libxml2 that the parser calls, taken from the copy that lxml has loaded.

from posix.dlfcn cimport RTLD_LAZY, dlopen, dlsym

from lxml import etree

cdef extern from "libxml/parser.h":
    ctypedef struct xmlParserInput:
        const unsigned char* base
        const unsigned char* cur
        unsigned long consumed
        int line

    ctypedef struct xmlError:
        int code, level, line
        int column "int2"
        char* message

    # Cython cannot declare libxml2's handlers, whose types differ between its versions.
    ctypedef struct xmlSAXHandler:
        pass

    ctypedef struct xmlParserCtxt:
        xmlSAXHandler* sax
        void* myDoc
        void* _private
        xmlParserInput** inputTab
        int inSubset, wellFormed

    enum:
        XML_PARSE_NOENT, XML_PARSE_DTDLOAD, XML_PARSE_DTDATTR, XML_PARSE_NONET, XML_PARSE_HUGE
        XML_ERR_ERROR, XML_INTERNAL_GENERAL_ENTITY, XML_INTERNAL_PARAMETER_ENTITY

cdef extern from *:
    """
    #define HANDLE(sax, event, handler) ((sax)->event = (__typeof__((sax)->event)) (handler))

    static void set_handlers(
        xmlSAXHandler* sax, void* start, void* end, void* text, void* comment, void* instruction,
        void* entity, void* dtd, void* error
    ) {
        HANDLE(sax, startElementNs, start);
        HANDLE(sax, endElementNs, end);
        HANDLE(sax, characters, text);
        HANDLE(sax, ignorableWhitespace, text);
        HANDLE(sax, cdataBlock, text);
        HANDLE(sax, comment, comment);
        HANDLE(sax, processingInstruction, instruction);
        HANDLE(sax, entityDecl, entity);
        HANDLE(sax, resolveEntity, dtd);
        HANDLE(sax, serror, error);
        sax->reference = NULL;
        sax->unparsedEntityDecl = NULL;
    }
    """
    void set_handlers(xmlSAXHandler*, void*, void*, void*, void*, void*, void*, void*, void*)

ctypedef xmlParserCtxt* (*NewParser)(void*, void*, const char*, int, const char*) noexcept
ctypedef int (*UseOptions)(xmlParserCtxt*, int) noexcept
ctypedef int (*ParseChunk)(xmlParserCtxt*, const char*, int, int) noexcept
ctypedef void* (*NewInput)(xmlParserCtxt*, const char*) noexcept
ctypedef void (*DeclareEntity)(void*, const char*, int, const char*, const char*, char*) noexcept
ctypedef void (*Procedure)(void*) noexcept

cdef bytes LXML_PATH = os.fsencode(etree.__file__)
cdef void* LXML = dlopen(LXML_PATH, RTLD_LAZY)


cdef void* from_lxml(str name) except NULL:
    cdef void* function = dlsym(LXML, name.encode()) if LXML is not NULL else NULL
    if function is NULL:
        raise ImportError(f"lxml {etree.__version__} does not export {name}; install its wheel")
    return function


cdef NewParser xmlCreatePushParser = <NewParser> from_lxml("xmlCreatePushParserCtxt")
cdef UseOptions xmlUseOptions = <UseOptions> from_lxml("xmlCtxtUseOptions")
cdef ParseChunk xmlParseChunk = <ParseChunk> from_lxml("xmlParseChunk")
cdef NewInput xmlNewStringInput = <NewInput> from_lxml("xmlNewStringInputStream")
cdef DeclareEntity xmlDeclareEntity = <DeclareEntity> from_lxml("xmlSAX2EntityDecl")
cdef Procedure xmlStopParser = <Procedure> from_lxml("xmlStopParser")
cdef Procedure xmlFreeDoc = <Procedure> from_lxml("xmlFreeDoc")
cdef Procedure xmlFreeParser = <Procedure> from_lxml("xmlFreeParserCtxt")
