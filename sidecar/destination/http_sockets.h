/* http_sockets: watches libcurl's sockets on an event loop. Only on that loop's thread, or while it
 * rests. */
#ifndef KNELL_DESTINATION_HTTP_SOCKETS_H
#define KNELL_DESTINATION_HTTP_SOCKETS_H
#include <curl/curl.h>

struct event_base;
struct http_sockets;

/* ready gets CURL_CSELECT_ flags. Destroy the result after multi. */
struct http_sockets *
http_sockets_create(struct event_base *loop, CURLM *multi,
                    void (*ready)(void *context, curl_socket_t socket, int flags), void *context);
void http_sockets_destroy(struct http_sockets *sockets);           /* Accepts NULL. */
void http_sockets_serve(struct http_sockets *sockets, CURL *easy); /* Before its first request. */
void http_sockets_keep(struct http_sockets *sockets, CURL *easy);  /* After each that went well. */
#endif
