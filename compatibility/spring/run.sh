# Spring Boot serves requests from H2.
# needs: org.springframework.boot:spring-boot-starter-web:3.5.6 org.springframework.boot:spring-boot-starter-jdbc:3.5.6
# needs: com.h2database:h2:2.3.232
java -cp ".:$LIB/*" shop.Shop --server.address=127.0.0.1 --server.port=0 | grep '^answer'
